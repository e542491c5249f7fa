"""A finding must not rest on what is random: a field that a few clean runs agree on, or a name."""

import time

from killpoint.checks import CHECKS
from killpoint.engine import baseline
from killpoint.engine.clean_runs import CLOCK_TICK, CleanRuns
from killpoint.engine.depth import SHORTER
from killpoint.engine.pool import Played
from killpoint.engine.sweep_trials import Entry, SweepTrials, causes
from killpoint.model import naming
from killpoint.model.history import History


def run(
    trials: SweepTrials, clean: CleanRuns, lingered: dict[Played, History], further: naming.Names
) -> naming.Names:
    """Returns all the names that have been measured."""
    before = clean.learnt
    violations = [v for entry in trials.entries if entry.chain for v in entry.result.violations]
    if any(CHECKS[violation.check].compares for violation in violations):
        clean.look_closer(lingered.values())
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
