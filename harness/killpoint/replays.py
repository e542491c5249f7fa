"""Playing a stored trial again, with the steps that its clean run had."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from killpoint import faults, subject, sweep
from killpoint.errors import UsageError
from killpoint.history import History
from killpoint.results import TrialResult
from killpoint.run import Run
from killpoint.scenario import SCENARIOS
from killpoint.store import Store


@dataclass(frozen=True)
class Stored:
    result: TrialResult
    history: History
    faults: faults.Chain


def load(folder: Path, trial_id: str) -> Stored:
    store = Store(folder)
    trials = {trial.id: trial for trial in store.report().trials}
    if trial_id not in trials:
        nearest = difflib.get_close_matches(trial_id, trials, n=3, cutoff=0)
        raise UsageError(
            f"{folder} has no trial {trial_id!r}. The nearest are: {', '.join(nearest) or 'none'}"
        )
    result = trials[trial_id]
    if not result.history:
        raise UsageError(f"{trial_id} never ran, so it cannot be replayed: {result.reason}")
    history = store.history(result.history)
    if history.scenario not in SCENARIOS:
        raise UsageError(
            f"{trial_id} has a scenario of its own, {history.scenario}. Run its pytest test again."
        )
    job = history.job
    if job.env and job.file:  # the values were not stored
        job.env = next((same.env for same in subject.load(job.file) if same.name == job.name), {})
    specs = [f"{fault.spec}@{fault.step}" if fault.step else fault.spec for fault in history.faults]
    return Stored(result, history, tuple(faults.parse([spec])[0][0] for spec in specs))


def play(run: Run, stored: Stored) -> None:
    old, result = stored.history, stored.result
    scenario = SCENARIOS[old.scenario]
    history = sweep.blank(run.prepare(old.job), scenario)
    if stored.faults:
        history.plan, history.expected, history.root_alias = old.plan, old.expected, old.root_alias
    sweep.play(run.lab, history, scenario, stored.faults)
    name = run.store.save_history(result.id, history)
    run.record(run.judge(history, name, list(result.examined), id=result.id, suite=result.suite))
