"""The real batch schedulers, run as processes beside a cluster."""

from collections.abc import Mapping
from pathlib import Path

from killpoint.clusters.base import Cluster
from killpoint.errors import UsageError
from killpoint.schedulers.base import Scheduler
from killpoint.schedulers.kueue import Kueue
from killpoint.schedulers.volcano import Volcano
from killpoint.schedulers.yunikorn import YuniKorn

_Kind = type[Volcano] | type[YuniKorn] | type[Kueue]
_KINDS: dict[str, _Kind] = {"volcano": Volcano, "yunikorn": YuniKorn, "kueue": Kueue}
NAMES = tuple(_KINDS)


def _kind(name: str) -> _Kind:
    if name not in _KINDS:
        raise UsageError(f"there is no scheduler {name!r}; choose from {', '.join(NAMES)}")
    return _KINDS[name]


def prepare(name: str, programs: Mapping[str, Path] = {}) -> None:
    """Get or build all that the scheduler needs, or raise Unavailable."""
    _kind(name).prepare(programs)


def create(name: str, cluster: Cluster, programs: Mapping[str, Path] = {}) -> Scheduler:
    """Prepare the scheduler. Nothing is in the cluster until its `install`."""
    return _kind(name)(cluster, programs)
