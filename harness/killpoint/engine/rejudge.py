"""Judging a stored run again. It needs no cluster, runs nothing, and leaves the stored run as it is."""

from collections.abc import Sequence
from pathlib import Path

from killpoint.base.documents import suggest
from killpoint.base.errors import UsageError
from killpoint.base.paths import fixture
from killpoint.checks import CHECKS
from killpoint.report import write_all
from killpoint.results import findings, fixed, known, store, verdicts
from killpoint.results.models import Report, TrialResult
from killpoint.results.store import Store
from killpoint.scenarios.catalog import SCENARIOS


def _answers(name: str, trial: TrialResult) -> bool:
    """Whether a trial's history can answer a check that its run left out."""
    check = CHECKS[name]
    if "returns" in check.needs:
        return trial.scenario.startswith("rerun")
    return trial.scenario in SCENARIOS and bool(SCENARIOS[trial.scenario].life) and not check.scenario


def judge(
    folder: Path, known_failures: Path | None, checks: Sequence[str], out: Path | None
) -> tuple[Store, Report]:
    """Write a new run that holds the stored one's histories, and their new verdicts."""
    source = Store(folder)
    old = source.report()
    if source.holds((out or store.RUNS).absolute()):
        raise UsageError(f"{out or store.RUNS} is within the run that is being judged. Give another --out.")
    own = known.load(known_failures) if known_failures else []
    accepted = known.load(fixture("known-upstream.yaml")) + own

    trials = []
    for trial, names in _plan(source, old, checks):
        if not trial.history:
            trials.append(trial)
            continue
        history = source.history(trial.history)
        with source.reading(trial.history):
            trials.append(
                verdicts.judge(history, names, accepted, id=trial.id, suite=trial.suite, named=checks)
            )
        trials[-1].history = trial.history

    # Only now, so that a damaged run leaves no half of a new one.
    target = Store.create(out)
    copies: dict[str, str] = {}
    for trial in (trial for trial in trials if trial.history):
        if trial.history not in copies:
            copies[trial.history] = target.save_history(trial.id, source.history(trial.history))
        trial.history = copies[trial.history]
    gone = list(map(str, fixed.among(own, trials, target.history))) if old.is_whole else []
    report = old.model_copy(update={"trials": trials, "findings": findings.group(trials), "fixed": gone})
    target.save_report(report)
    write_all(target, report)
    return target, report


def _plan(source: Store, old: Report, checks: Sequence[str]) -> list[tuple[TrialResult, list[str]]]:
    """The trials to judge, each with its checks. One that none of `checks` applies to is left out."""
    used = {name for trial in old.trials for name in trial.examined}
    for name in checks:
        if name not in CHECKS:
            raise UsageError(f"unknown check {name!r}. {suggest(name, CHECKS)}")
    for trial in old.trials:
        # Taken as it stands, such a trial would pass with nothing looked at.
        if trial.verdict != "skipped" and not (trial.history and trial.examined):
            lack = "no check" if trial.history else "no history"
            raise UsageError(f"{source.folder / 'report.json'} is damaged: {trial.id!r} names {lack}")
    if not checks:
        if unknown := sorted(used - set(CHECKS)):
            raise UsageError(
                f"{source.folder / 'report.json'}: this killpoint has no check {unknown[0]!r}. "
                "Give its file with --load, upgrade killpoint, or name the others with --checks."
            )
        return [(trial, list(trial.examined)) for trial in old.trials]

    def applies(name: str, trial: TrialResult) -> bool:
        return name in trial.examined if name in used else _answers(name, trial)

    for name in checks:
        if not any(applies(name, trial) for trial in old.trials):
            raise UsageError(f"--checks {name}: no trial of {source.folder} played what that check needs")
    plan = [(t, [name for name in dict.fromkeys(checks) if applies(name, t)]) for t in old.trials]
    return [(trial, names) for trial, names in plan if names or not trial.history]
