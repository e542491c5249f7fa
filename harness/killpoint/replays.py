"""Playing a stored trial again, with the steps that its clean run had."""

import difflib
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from killpoint import faults, redact, subject, sweep
from killpoint.checks import CHECKS
from killpoint.errors import UsageError
from killpoint.history import History
from killpoint.results import TrialResult
from killpoint.run import Run
from killpoint.scenario import SCENARIOS
from killpoint.store import Store
from killpoint.subject import Job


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
    if unknown := [name for name in result.examined if name not in CHECKS]:
        raise UsageError(f"{folder / 'report.json'}: this killpoint has no check {unknown[0]!r}")
    if history.scenario not in SCENARIOS:
        raise UsageError(
            f"{trial_id} has a scenario of its own, {history.scenario}. Run its pytest test again."
        )
    specs = [f"{fault.spec}@{fault.step}" if fault.step else fault.spec for fault in history.faults]
    if any(redact.HIDDEN in spec for spec in specs):
        raise UsageError(f"{trial_id} cannot be replayed: a value in its fault is hidden. Sweep again.")
    try:
        chain = tuple(faults.parse([spec])[0][0] for spec in specs)
    except UsageError as error:
        raise UsageError(f"{folder / result.history}: {error}") from error
    job = history.job
    hidden = any(redact.HIDDEN in word for word in (*job.command, *job.cleanup))
    if hidden or job.env:
        lack = f"{trial_id} cannot be replayed: a value in its {'command' if hidden else '`env`'} is hidden"
        if job.file is None:
            option = f" with {shlex.join(['--faults', '+'.join(specs)])}" if specs else ""
            raise UsageError(f"{lack}, and there is no subject file to read it from. Sweep again{option}.")
        try:
            _restore(job, job.file, command=hidden)
        except UsageError as error:
            raise UsageError(f"{lack}, and cannot be read again from {error}") from error
    return Stored(result, history, chain)


def _restore(job: Job, file: Path, *, command: bool) -> None:
    """Give a stored job the values that were left out."""
    same = [other for other in subject.load(file) if (other.subject, other.name) == (job.subject, job.name)]
    if not same:
        raise UsageError(f"{file}: it no longer has the job {job.name!r} of {job.subject!r}")
    original = next((other for other in same if other.version == job.version), same[0])
    job.env = original.env
    if command:
        shape = ".*".join(map(re.escape, "\0".join(job.command).split(redact.HIDDEN)))
        if not re.fullmatch(shape, "\0".join(original.command), re.DOTALL):
            raise UsageError(f"{file}: the command of {job.name!r} has changed since the run")
        job.command, job.cleanup = original.command, original.cleanup


def play(run: Run, stored: Stored) -> None:
    old, result = stored.history, stored.result
    scenario = SCENARIOS[old.scenario]
    history = sweep.blank(run.prepare(old.job, [stored.faults]), scenario)
    if stored.faults:
        history.plan, history.expected, history.root_alias = old.plan, old.expected, old.root_alias
    sweep.play(run.lab, history, scenario, stored.faults)
    name = run.store.save_history(result.id, history)
    history = run.store.history(name)  # a result quotes its history, so it is judged with its secrets hidden
    run.record(run.judge(history, name, list(result.examined), id=result.id, suite=result.suite))
