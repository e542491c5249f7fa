"""From a clean run and a list of faults, the trials of a sweep."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from killpoint.base.errors import UsageError
from killpoint.checks.flavor_persistence import admission
from killpoint.faults import Chain, Fault, Place
from killpoint.faults.edits import Edit, RemoveLabel
from killpoint.faults.kills import KillAfter, KillBefore
from killpoint.faults.replies import Reject
from killpoint.faults.rivals import Evict
from killpoint.kube import objects
from killpoint.model.events import Intervention, Mark, Request
from killpoint.model.history import History
from killpoint.model.steps import Step

_MORE_TIMES = 3  # a retry loop would otherwise give new steps without end
_STRAIGHT = 2.0  # seconds
_REFUSAL = Reject(503, 2)  # it outlasts the quick retries of one pass


def _after_admission(clean: History, write: Request) -> bool:
    workload = admission(clean)
    return workload is not None and objects.uid(workload) in {
        uid for uid, obj in clean.before(write).items() if (obj.get("status") or {}).get("admission")
    }


# Which writes of the clean run a sweep visits.
WHERE: dict[str, Callable[[History, Request], bool]] = {
    "everywhere": lambda clean, write: True,
    "after-start": lambda clean, write: clean.stage(write.at) > 0,
    "between-start-and-deletion": lambda clean, write: 0 < clean.stage(write.at) < len(clean.of(Mark)) - 1,
    "after-admission": _after_admission,
}


def variants(clean: History, chain: Chain) -> list[Chain]:
    return list(itertools.product(*(fault.variants(clean) for fault in chain)))


def places(clean: History, plan: Sequence[Step], where: str) -> dict[int, Place]:
    """By number, the steps that a sweep visits."""
    pairs = zip(plan, clean.writes(), strict=True)
    return {
        step.number: Place(clean, write, step, plan)
        for step, write in pairs
        if not step.varies and WHERE[where](clean, write)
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
    since = min(history.fired().values(), default=None)
    times = {(step.stage, step.write): step.occurrence for step in history.plan}
    # Making an object again is the code that made it first, and a write that varies cannot be found again.
    old = {step.write for step in history.plan if step.creates or step.varies}
    steps = history.steps()
    return {
        step: Place(history, write, step, steps)
        for step, write in zip(steps, history.writes(), strict=True)
        if since is not None and write.at > since and step.write not in old and step.phase
        if 0 < step.occurrence - times.get((step.stage, step.write), 0) <= _MORE_TIMES
    }


def _is_loose(fault: Fault) -> bool:
    return fault.step is None and fault.when != "list"


def lingering(chains: Sequence[Chain], most: int) -> list[Chain]:
    """A few trials to watch for --patience: restarts at steps from last to first, then one of each fault."""
    by_spec: dict[tuple[str, ...], list[Chain]] = {}
    for chain in reversed(chains):
        if not any(fault.exclusive for fault in chain):
            by_spec.setdefault(tuple(fault.spec for fault in chain), []).append(chain)
    restarts = by_spec.pop(("kill-after",), [])
    stride = math.ceil(len(restarts) / math.ceil(most * 2 / 3)) or 1
    in_turn = (chain for round in itertools.zip_longest(*by_spec.values()) for chain in round if chain)
    return [*restarts[::stride], *in_turn][:most]


def same_kills(chains: Sequence[Chain], cleans: Sequence[History]) -> dict[Chain, Chain]:
    """By each kill after a step, the kill before the next, where a client that stays dead leaves the same."""
    job, orders = cleans[0].job, [[step.key for step in clean.steps()] for clean in cleans]
    # A clean-up command may read what the client has saved between two writes.
    if job.is_operator or job.cleanup or job.runs_containers or any(order != orders[0] for order in orders):
        return {}
    if not all(map(_writes_in_turn, cleans)):
        return {}
    found: dict[Chain, Chain] = {}
    for number in range(1, len(orders[0])):
        after, before = (KillAfter(step=number),), (KillBefore(step=number + 1),)
        if after in chains and before in chains and all(_is_uneventful(clean, number) for clean in cleans):
            found[after] = before
    return found


def _writes_in_turn(clean: History) -> bool:
    writes = [request for request in clean.requests if request.alias]
    return all((one.answered_at or math.inf) <= other.at for one, other in itertools.pairwise(writes))


def _is_uneventful(clean: History, number: int) -> bool:
    """Whether the client goes straight from a step to the next, with no wait for the job."""
    one, other = clean.writes()[number - 1 : number + 1]
    events = (*clean.of(Intervention), *clean.of(Mark), *clean.exits)
    return other.at - one.at < _STRAIGHT and not any(one.at < event.at < other.at for event in events)


def shares_names(clean: History) -> bool:
    """Whether two trials would write the same object outside their namespaces, or see each other's there."""
    own = clean.namespace[2:]  # the bystander job's id ends so too
    lives = [life[0].object for life in clean.lives().values()]
    # A list of a kind that has no namespace cannot be narrowed to one trial's.
    unscoped = {obj["kind"] for obj in lives if not objects.namespace(obj)}
    if any(r.verb in ("list", "watch") and r.kind in unscoped for r in clean.requests):
        return True
    writes = [request for request in clean.of(Request) if request.accepted]
    generated = {(w.kind, w.name) for w in writes if w.generate_name}
    generated |= {(obj["kind"], objects.name(obj)) for obj in lives if obj["metadata"].get("generateName")}
    roots = (obj for obj in lives if objects.uid(obj) in clean.roots)
    named = [(w.kind, w.namespace, w.name) for w in writes]
    named += [(obj["kind"], objects.namespace(obj), objects.name(obj)) for obj in roots]
    return any(own not in home + name and (kind, name) not in generated for kind, home, name in named)
