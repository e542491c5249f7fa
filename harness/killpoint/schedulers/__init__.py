"""The real batch schedulers: their queues, and how each runs beside a cluster or in one."""

from collections.abc import Mapping
from pathlib import Path

from killpoint import programs
from killpoint.base.errors import UsageError
from killpoint.clusters.base import Cluster
from killpoint.schedulers.base import Scheduler
from killpoint.schedulers.kueue import Kueue, KueueProcess
from killpoint.schedulers.volcano import Volcano, VolcanoProcesses
from killpoint.schedulers.yunikorn import YuniKorn, YuniKornProcess

_KINDS: dict[str, type[Scheduler]] = {"volcano": Volcano, "yunikorn": YuniKorn, "kueue": Kueue}
PROCESSES: dict[str, type[VolcanoProcesses | YuniKornProcess | KueueProcess]] = {
    "volcano": VolcanoProcesses,
    "yunikorn": YuniKornProcess,
    "kueue": KueueProcess,
}
NAMES = tuple(_KINDS)


def _known(name: str) -> str:
    if name not in _KINDS:
        raise UsageError(f"there is no scheduler {name!r}; choose from {', '.join(NAMES)}")
    return name


def prepare(name: str, own: Mapping[str, Path] = {}, version: str = "") -> None:
    """Get or build all that the scheduler needs to run as processes, or raise Unavailable."""
    PROCESSES[_known(name)].prepare(own, version)


def is_built(spec: str, own: Mapping[str, Path]) -> bool:
    """Whether NAME[@VERSION] can start as processes at once."""
    name, _, version = spec.partition("@")
    needed = (program for program in programs.NAMES if program.startswith(name) and program not in own)
    return all(programs.cached(program, version.removeprefix("v")) for program in needed)


def create(name: str, cluster: Cluster, version: str = "") -> Scheduler:
    """Nothing is in the cluster until its `install`."""
    is_own = any(program.startswith(name) for program in cluster.site.program)
    return _KINDS[_known(name)](cluster, cluster.host(name, "" if is_own else version))
