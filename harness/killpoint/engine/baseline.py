"""What a sweep learns from its clean runs. Real operators differ from one to the next."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import and_

from killpoint.checks import exactly_once, finalizers, flavor_persistence, pending, progress
from killpoint.model import steps
from killpoint.model.history import END, FINISHED, SETTLED, Baseline, EndState, History

_BEATS = 2  # of a write that goes on for ever, so many are swept in each stage


def learn(into: History, cleans: Sequence[History], *, compare: bool) -> list[str]:
    """Fill in a blank history, and name what varies. The first of `cleans` gives the steps their numbers."""
    first = cleans[0]
    into.root_alias = first.root_alias
    restless = {clean.stage(action.at) for clean in cleans for action in clean.did("restless")}
    into.restless = bool(restless)
    everywhere = reduce(and_, ({step.key for step in clean.steps()} for clean in cleans))
    into.plan = [
        step.model_copy(
            update={"varies": step.key not in everywhere or (step.stage in restless and step.nth > _BEATS)}
        )
        for step in first.steps()
    ]
    varying = [f"the write {step}" for step in into.plan if step.varies]
    ends = {}
    for name in (SETTLED, FINISHED):
        marks = [(clean, mark) for clean in cleans if (mark := clean.mark(name))]
        if states := [progress.end_state(clean, clean.state(mark.seen), mark.at) for clean, mark in marks]:
            ends[name] = _agreed(states, varying)
    into.expected = ends[SETTLED].made if SETTLED in ends else []
    if compare:
        counts = [exactly_once.counts(clean) for clean in cleans]
        most = {alias: n for alias, n in counts[0].items() if all(c.get(alias) == n for c in counts)}
        varying += [
            f"the number of {steps.shown(alias)}" for alias in sorted(set().union(*counts) - set(most))
        ]
        placed = reduce(and_, (set(flavor_persistence.placed(clean)) for clean in cleans))
        took = [seconds for clean in cleans if (seconds := _deletion_seconds(clean)) is not None]
        unmended = reduce(and_, map(_unmended, cleans))
        into.baseline = Baseline(
            unmended=sorted(unmended),
            ends=ends,
            most=most,
            placed=sorted(placed),
            deletion_seconds=max(took, default=None),
        )
    return list(dict.fromkeys(varying))


def _agreed(states: Sequence[EndState], varying: list[str]) -> EndState:
    made = reduce(and_, (Counter(state.made) for state in states))
    reports = dict(reduce(and_, (set(state.reports.items()) for state in states)))
    for state in states:
        varying += [steps.shown(alias) for alias in Counter(state.made) - made]
        varying += [f"the root's {key}" for key in state.reports if key not in reports]
    gone = reduce(and_, (set(state.gone) for state in states))
    return EndState(
        made=list(made.elements()),
        gone=sorted(gone),
        owners=states[0].owners,
        reports=dict(sorted(reports.items())),
    )


def _unmended(clean: History) -> set[tuple[str, str]]:
    states = (clean.state(mark.seen) for mark in map(clean.mark, (SETTLED, FINISHED)) if mark)
    return set().union(*(pending.find(clean, state, owners=not clean.job.cleanup) for state in states))


def _deletion_seconds(clean: History) -> float | None:
    began, end = clean.mark("delete-root"), clean.mark(END)
    if not (began and end) or finalizers.held(clean.state(end.seen)):
        return None
    lives = clean.lives().values()
    held = [life[-1].at for life in lives if any(finalizers.owed(version.object) for version in life)]
    return max([began.at, *held]) - began.at
