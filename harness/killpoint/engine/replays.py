"""Playing a stored trial again, with the steps that its clean run had."""

import difflib
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from killpoint import faults
from killpoint.base.errors import UsageError
from killpoint.checks import CHECKS
from killpoint.clusters.site import Site
from killpoint.engine import baseline, controls, replay_commands, replay_digests
from killpoint.engine.run import Run
from killpoint.engine.sweep import Sweep
from killpoint.model.baseline import Baseline
from killpoint.model.history import History
from killpoint.model.withholding import has_digest
from killpoint.programs import kubernetes
from killpoint.report.terminal import printable
from killpoint.results.models import Environment, TrialResult
from killpoint.results.store import Store
from killpoint.scenarios.catalog import SCENARIOS
from killpoint.testbed import own_cluster
from killpoint.trial.trial import Trial


@dataclass(frozen=True)
class Stored:
    result: TrialResult
    history: History
    faults: faults.Chain
    environment: Environment


def load(
    folder: Path, trial_id: str, *, command: Sequence[str] = (), confirm: Callable[[str], None] | None = None
) -> Stored:
    store = Store(folder)
    report = store.report()
    trials = {trial.id: trial for trial in report.trials}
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
        raise UsageError(
            f"{folder / 'report.json'}: there is no check {unknown[0]!r}. Give its file with --load."
        )
    if history.scenario not in SCENARIOS:
        raise UsageError(
            f"{trial_id} has a scenario of its own, {history.scenario}. Run its pytest test again."
        )
    specs = [f"{fault.spec}@{fault.step}" if fault.step else fault.spec for fault in history.faults]
    specs = replay_commands.restore(history.job, specs, command=command, confirm=confirm)
    try:
        chain = tuple(faults.parse([spec])[0][0] for spec in specs)
    except UsageError as error:
        raise UsageError(f"{folder / result.history}: {error}") from error
    return Stored(result, history, chain, report.environment)


def as_stored(site: Site, stored: Stored) -> tuple[Site, list[str]]:
    """Ask for the stored run's versions of Kubernetes and the schedulers, where they are ours to choose."""
    if site.cluster == "existing" or stored.environment.cluster == "existing":
        return site, []
    then = stored.environment.components
    if not (site.kubernetes or site.kind_image or "kube-apiserver" in site.program):
        version = then.get("kubernetes", "")  # an unknown one was the user's own build
        if version and kubernetes.is_known(version) and version != kubernetes.full_version(None):
            site = site.model_copy(update={"kubernetes": version})
    names = [name for name in stored.history.job.scheduler_names if name not in site.image]
    return site, [f"{name}@{then[name]}" for name in names if re.fullmatch(r"[\d.]+", then.get(name, ""))]


def _warn_of_differences(run: Run, then: Environment) -> None:
    now = {"cluster": run.testbed.cluster.name} | run.testbed.components
    was = {"cluster": then.cluster} | then.components
    if changes := [
        f"{key} {was[key]}, not {value}" for key, value in now.items() if was.get(key, value) != value
    ]:
        print(printable(f"The stored run had {'; '.join(changes)}. Its verdict may differ."), file=sys.stderr)


def play(run: Run, stored: Stored) -> None:
    old, result = stored.history, stored.result
    sweep = Sweep(result.suite, run.prepare(old.job, [stored.faults]), SCENARIOS[old.scenario], [], [])
    _warn_of_differences(run, stored.environment)
    blank = replace(old, job=sweep.job)
    is_compared = any(CHECKS[name].compares for name in result.examined)
    learnt = (each.model_dump_json() for each in (old.baseline, *old.controls) if each)
    if old.baseline and is_compared and any(map(has_digest, learnt)):
        clean = _play(run, sweep, replace(sweep.blank(), profile=old.profile), ())
        blank.baseline = _with_new_digests(old.baseline, clean)
        for_control = replace(blank, controls=[])
        blank.controls = [
            _with_new_digests(control, _play(run, sweep, for_control, chain))
            for control, chain in zip(old.controls, controls.chains(stored.faults, old), strict=False)
        ]
    name = run.store.save_history(result.id, _play(run, sweep, blank, stored.faults))
    history = run.store.history(name)  # a result quotes its history, so it is judged with its secrets hidden
    run.writer.record(run.judge(history, name, list(result.examined), id=result.id, suite=result.suite))


def _play(run: Run, sweep: Sweep, blank: History, chain: faults.Chain) -> History:
    with own_cluster.if_needed(run.testbed, sweep.job) as testbed:
        return Trial(testbed, blank, chain).play(sweep.scenario)


def _with_new_digests(stored: Baseline, again: History) -> Baseline:
    return replay_digests.renewed(stored, baseline.learn([again])[0])
