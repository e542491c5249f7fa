"""From a clean run and a list of faults, the trials of a sweep."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from killpoint.base.errors import UsageError
from killpoint.checks.flavor_persistence import admission
from killpoint.faults import Chain, Edit, Evict, Fault, Place, Reject, RemoveLabel
from killpoint.kube import objects
from killpoint.model.history import History, Request
from killpoint.model.steps import Step

_MORE_TIMES = 3  # a retry loop would otherwise give new steps without end
_REFUSAL = Reject(503, 2)  # it outlasts the quick retries of one pass

Where = Callable[[History, Request], bool]  # which writes of the clean run a sweep visits


def everywhere(clean: History, write: Request) -> bool:
    return True


def after_admission(clean: History, write: Request) -> bool:
    workload = admission(clean)
    return workload is not None and objects.uid(workload) in {
        uid for uid, obj in clean.before(write).items() if (obj.get("status") or {}).get("admission")
    }


def after_start(clean: History, write: Request) -> bool:
    return clean.stage(write.at) > 0


def variants(clean: History, chain: Chain) -> list[Chain]:
    return list(itertools.product(*(fault.variants(clean) for fault in chain)))


def places(clean: History, plan: Sequence[Step], where: Where) -> dict[int, Place]:
    """By number, the steps that a sweep visits."""
    pairs = zip(plan, clean.writes(), strict=True)
    return {
        step.number: Place(clean, write, step)
        for step, write in pairs
        if not step.varies and where(clean, write)
    }


def trials(chains: Iterable[Chain], visited: dict[int, Place], steps: int) -> list[Chain]:
    """In each chain, the faults that name no step go to each step in turn, together."""
    planned: list[tuple[int, Chain]] = []
    for chain in chains:
        for fault in chain:
            if fault.step and fault.step > steps:
                raise UsageError(f"{fault.spec}@{fault.step}: the clean run has only {steps} steps")
        if not (loose := list(filter(_is_loose, chain))):
            planned.append((0, chain))
            continue
        planned += [
            (
                number,
                tuple(
                    replace(fault, step=number, wanted="") if _is_loose(fault) else fault for fault in chain
                ),
            )
            for number, place in visited.items()
            if all(
                fault.fits(place) and (not fault.wanted or place.step.matches(fault.wanted))
                for fault in loose
            )
        ]
    return list(dict.fromkeys(chain for _, chain in sorted(planned, key=lambda entry: entry[0])))


def singles(chains: Iterable[Chain]) -> list[Chain]:
    """Those that can be a second fault."""
    return [chain for chain in chains if len(chain) == 1 and _is_loose(chain[0]) and not chain[0].wanted]


def with_edits(chains: Sequence[Chain]) -> list[Chain]:
    """An edit of the root may do no harm until a refusal or an eviction makes somebody look at it again."""
    alone = [fault for (fault,) in singles(chains)]
    edits = [fault for fault in alone if isinstance(fault, Edit | RemoveLabel)]
    refusals = [_REFUSAL] if any(isinstance(fault, Reject) for fault in alone) else []
    evictions = [fault for fault in alone if isinstance(fault, Evict)]
    return [*itertools.product(refusals, edits), *itertools.product(edits, evictions)]


def revealed(history: History) -> dict[Step, Place]:
    """The steps of a trial that come after its fault, and that the clean run does not have."""
    since = min((fault.fired_at for fault in history.faults if fault.fired_at is not None), default=None)
    times = {(step.stage, step.write): step.nth for step in history.plan}
    # Making an object again is the code that made it first, and a write that varies cannot be found again.
    old = {step.write for step in history.plan if step.creates or step.varies}
    return {
        step: Place(history, write, step)
        for step, write in zip(history.steps(), history.writes(), strict=True)
        if since is not None and write.at > since and step.write not in old and step.phase
        if 0 < step.nth - times.get((step.stage, step.write), 0) <= _MORE_TIMES
    }


def _is_loose(fault: Fault) -> bool:
    return fault.step is None and fault.when != "list"


def shares_names(clean: History) -> bool:
    """Whether two trials would write the same object outside their namespaces, or see each other's there."""
    # A name that only looks random, such as `high1000`, is the same in every trial.
    generated = {objects.uid(v.object) for v in clean.versions if v.object["metadata"].get("generateName")}
    unique = {(w.kind, w.namespace, w.name) for w in clean.writes() if w.creates and w.uid in generated}
    # A list of a kind that has no namespace cannot be narrowed to one trial's.
    unscoped = {
        life[0].object["kind"] for life in clean.lives().values() if not objects.namespace(life[0].object)
    }
    sees_others = any(r.verb in ("list", "watch") and r.kind in unscoped for r in clean.requests)
    return sees_others or any(
        clean.namespace not in w.namespace + w.name and (w.kind, w.namespace, w.name) not in unique
        for w in clean.writes()
    )
