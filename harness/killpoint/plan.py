"""From a clean run and a list of faults, the trials of a sweep."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from killpoint import objects
from killpoint.checks.flavor_persistence import admission
from killpoint.errors import UsageError
from killpoint.faults import Chain, Fault
from killpoint.history import History, Request

Where = Callable[[History, Request], bool]  # which writes of the clean run a sweep visits


def everywhere(clean: History, write: Request) -> bool:
    return True


def after_admission(clean: History, write: Request) -> bool:
    workload = admission(clean)
    return workload is not None and objects.uid(workload) in {
        uid for uid, obj in clean.before(write).items() if (obj.get("status") or {}).get("admission")
    }


def trials(clean: History, chains: Iterable[Chain], where: Where = everywhere) -> list[Chain]:
    """In each chain, the faults that name no step go to each step in turn, together."""
    writes = clean.writes()
    planned: list[tuple[int, Chain]] = []
    for chain in chains:
        for fault in chain:
            if fault.step and fault.step > len(writes):
                raise UsageError(f"{fault.spec}@{fault.step}: the clean run has only {len(writes)} steps")
        if not (loose := list(filter(_is_loose, chain))):
            planned.append((0, chain))
            continue
        planned += [
            (number, tuple(replace(fault, step=number) if _is_loose(fault) else fault for fault in chain))
            for number, write in enumerate(writes, 1)
            if where(clean, write) and all(fault.fits(clean, partial(clean.before, write)) for fault in loose)
        ]
    return list(dict.fromkeys(chain for _, chain in sorted(planned, key=lambda entry: entry[0])))


def _is_loose(fault: Fault) -> bool:
    return fault.step is None and fault.when != "list"


def shares_names(clean: History) -> bool:
    """Whether two trials would write the same object, outside their namespaces."""
    # A name that only looks random, such as `high1000`, is the same in every trial.
    generated = {objects.uid(v.object) for v in clean.versions if v.object["metadata"].get("generateName")}
    unique = {(w.kind, w.namespace, w.name) for w in clean.writes() if w.creates and w.uid in generated}
    return any(
        clean.namespace not in w.namespace + w.name and (w.kind, w.namespace, w.name) not in unique
        for w in clean.writes()
    )
