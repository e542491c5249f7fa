"""Trials with two faults: the steps behind a first fault, and the least that shows a finding."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

from killpoint.engine import baseline, plan
from killpoint.engine.sweep_trials import ATTEMPTS, Cause, Entry, SweepTrials, causes
from killpoint.faults import Chain
from killpoint.model import naming
from killpoint.model.history import History
from killpoint.report.text import count

SHORTER = "it fails with less too: "


def go_deeper(
    trials: SweepTrials, learnt: History, chains: Sequence[Chain], announce: Callable[[str], None]
) -> naming.Names:
    """Sweep each new step once: behind the simplest fault that shows it, at its latest step.

    Returns the names that were measured on the way.
    """
    sweep, faults = trials.sweep, plan.singles(chains)
    rank = {fault.spec: number for number, (fault,) in enumerate(faults)}
    passed = [
        p for p in trials.entries if len(p.chain) == 1 and p.result.verdict == "pass" and p.chain[0].step
    ]
    passed.sort(key=lambda entry: (rank.get(entry.chain[0].spec, 0), -(entry.chain[0].step or 0)))
    parents: dict[object, Entry] = {}
    for entry in passed:
        for step in plan.revealed(trials.history(entry.result.history)):
            parents.setdefault(step.key, entry)

    # As with a clean run, a step counts only if it comes a second time, which also measures its name.
    futures = {p.chain: (p, trials.pool.trial(sweep, learnt, p.chain, ATTEMPTS)) for p in parents.values()}
    pairs = {
        chain: [trials.history(parent.result.history), trials.history(future.result())]
        for chain, (parent, future) in futures.items()
    }
    further: naming.Names = {}
    for runs in pairs.values():
        further |= baseline.new_names(learnt.profile.names | further, runs)
    names = learnt.profile.names | further
    blank = replace(
        learnt, plan=list(learnt.plan), profile=learnt.profile.model_copy(update={"names": names})
    )
    deeper, met = [], set[object]()
    for parent, (once, twice) in pairs.items():
        again = {step.key for step in plan.revealed(twice.renamed(names))}
        for step, place in plan.revealed(once.renamed(names)).items():
            if step.key in again - met:
                number = len(blank.plan) + 1
                blank.plan.append(step.model_copy(update={"number": number, "behind": True}))
                deeper += [(*parent, replace(fault, step=number)) for (fault,) in faults if fault.fits(place)]
            elif step.key not in met:
                trials.unreached.append(
                    f"{step} came only once after {sweep.trial_id(parent)}, and is left out"
                )
            met.add(step.key)
    new = len(blank.plan) - len(learnt.plan)
    announce(f"{count(new, 'step')} behind a first fault, so {count(len(deeper), 'more trial')}")
    trials.add(trials.play(deeper, blank), deeper, lambda _: None)
    return further


def cut_down(trials: SweepTrials) -> None:
    """Find the faults that matter, for each finding that only chains have shown."""
    tried: set[Cause] = set()
    for entry in [each for each in trials.entries if len(each.chain) > 1 and not each.result.known]:
        shorter = set().union(*(causes(s.result) for s in trials.entries if len(s.chain) < len(entry.chain)))
        if wanted := causes(entry.result) - shorter - tried:
            tried |= wanted
            _shorten(trials, entry, wanted)
    for entry in (each for each in trials.entries if len(each.chain) > 1 and each.result.violations):
        parts = [part for part in trials.entries if set(part.chain) < set(entry.chain)]
        enough = [part for part in parts if causes(entry.result) <= causes(part.result)]
        for least in sorted(enough, key=lambda part: len(part.chain))[:1]:
            entry.result.notes.append(SHORTER + least.result.id)


def _shorten(trials: SweepTrials, entry: Entry, wanted: set[Cause]) -> None:
    steps, done = entry.blank.plan, {each.chain for each in trials.entries}
    for size in range(1, len(entry.chain)):
        parts = [
            part
            for part in combinations(entry.chain, size)
            if part not in done and not (part[0].step and steps[part[0].step - 1].behind)
        ]
        if enough := [each for each in trials.play(parts, entry.blank) if causes(each.result) & wanted]:
            return trials.entries.append(min(enough, key=lambda each: parts.index(each.chain)))
    return None
