"""A finding must not rest on what is random: a field that a few clean runs agree on, or a name."""

import time
from dataclasses import replace

from killpoint.checks import CHECKS
from killpoint.checks.base import Violation
from killpoint.engine import baseline
from killpoint.engine.clean_runs import CLOCK_TICK, CleanRuns
from killpoint.engine.depth import SHORTER
from killpoint.engine.pool import Played
from killpoint.engine.sweep_trials import Entry, SweepTrials, causes
from killpoint.model import naming
from killpoint.model.history import History
from killpoint.results.models import TrialResult

_FIELDS = ("other-contents", "other-status")


def run(
    trials: SweepTrials, clean: CleanRuns, lingered: dict[Played, History], further: naming.Names
) -> naming.Names:
    """Returns all the names that have been measured."""
    before = clean.learnt
    if differing := [entry.result.history for entry in trials.entries if _differences(entry)]:
        clean.look_closer([*lingered.values(), *(trials.history(each).before_faults() for each in differing)])
        if _may_be_race(trials, clean.learnt):
            clean.look_for_race()
    names = clean.names | trials.names | further
    # A scheduler alone is blamed for pods that killpoint has named.
    for entry in (each for each in trials.entries if each.result.violations and trials.sweep.job.has_program):
        names |= _names_of_blamed(trials, entry, names)
    if names != before.profile.names or clean.learnt.baseline != before.baseline:
        revise(trials, clean.learnt, names)
    for played in (*list(clean.runs)[1:], *lingered):
        trials.pool.revise(played, lambda history: history.renamed(names))
        result = trials.judge((), played)
        seen = set().union(*(causes(entry.result) for entry in trials.entries if not entry.chain))
        if causes(result) - seen:  # the clean run does not fail every time
            trials.entries.insert(1, Entry((), result, clean.blank))
    return names


def _differences(entry: Entry) -> list[Violation]:
    return [v for v in entry.result.violations if entry.chain and CHECKS[v.check].compares]


def _may_be_race(trials: SweepTrials, learnt: History) -> bool:
    """Whether a finding about an operator still rests on a field alone."""

    def has_field_left(entry: Entry) -> bool:
        history = replace(trials.history(entry.result.history), baseline=learnt.baseline)
        return _leads_with_field(trials.judge(entry.chain, entry.result.history, history))

    suspects = (entry for entry in trials.entries if entry.chain and _leads_with_field(entry.result))
    return trials.sweep.job.is_operator and any(map(has_field_left, suspects))


def _leads_with_field(result: TrialResult) -> bool:
    return any(v.cause in _FIELDS and not (v.follows or v.known) for v in result.violations)


def _names_of_blamed(trials: SweepTrials, entry: Entry, names: naming.Names) -> naming.Names:
    """Where no clean run had a name like an object's, the trial is played again to see what stays of it."""
    history = trials.history(entry.result.history)
    blamed = {naming.plain(v.kind, v.name, history.namespace) for v in entry.result.violations}
    blamed |= {naming.base(v.alias) for v in entry.result.violations}  # a generateName can be random too
    if all(naming.pattern_of(names, name) for name in blamed.intersection(baseline.names_in(history))):
        return {}
    time.sleep(max(0, CLOCK_TICK - history.seconds))
    again = trials.pool.trial(trials.sweep, entry.blank, entry.chain, "names").result()
    return baseline.new_names(names, [history, trials.history(again)])


def revise(trials: SweepTrials, learnt: History, names: naming.Names) -> None:
    """Give every trial so far what is now known, and judge it again."""

    def revised(history: History) -> History:
        history = history.renamed(names)
        if history.faults:
            steps = zip(history.plan, [*learnt.plan, *history.plan[len(learnt.plan) :]], strict=True)
            history.plan = [old.model_copy(update={"alias": new.alias}) for old, new in steps]
            history.profile = learnt.profile.model_copy(update={"names": names})
            history.baseline = learnt.baseline
        return history

    for entry in trials.entries:
        trials.pool.revise(entry.result.history, revised)
        notes = [note for note in entry.result.notes if note.startswith(SHORTER)]
        entry.result = trials.judge(entry.chain, entry.result.history)
        entry.result.notes += notes
