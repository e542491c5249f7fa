"""Which cluster a command gets."""

import sys

import filelock

from killpoint import schedulers
from killpoint.clusters.base import Cluster
from killpoint.clusters.existing import ExistingCluster
from killpoint.clusters.kind import KindCluster
from killpoint.clusters.local import LocalCluster
from killpoint.clusters.site import Site
from killpoint.testbed.kept import Kept
from killpoint.testbed.kept_clusters import KeptKind, KeptLocal


def choose(site: Site) -> Cluster:
    """The kept one if it will do, and otherwise one that goes with the run. It has yet to be started."""
    if site.cluster == "existing":
        return ExistingCluster(site, schedulers.permissions)
    kept = Kept(site.cluster)
    if (record := kept.record()) and kept.is_there(record):
        if different := site.differences(record.site):
            _say(f"The kept cluster was not started with this {' and '.join(different)}, so it is not used.")
        elif site.cluster == "local" and _is_busy(kept):
            _say("Another killpoint is using the kept cluster, so this run starts its own.")
        else:
            _say(f"Using the kept {site.cluster} cluster.")
            return rejoin(kept, record.site.model_copy(update={"quota": record.site.quota | site.quota}))
    return KindCluster(site) if site.cluster == "kind" else LocalCluster(site)


def rejoin(kept: Kept, site: Site) -> KeptKind | KeptLocal:
    return KeptKind(site, kept) if site.cluster == "kind" else KeptLocal(site, kept)


def _is_busy(kept: Kept) -> bool:
    try:
        with kept.lock.acquire(blocking=False):
            return False
    except filelock.Timeout:
        return True


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
