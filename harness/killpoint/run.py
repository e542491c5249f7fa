"""One run: its cluster, its sweeps and its report."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from killpoint import known, plan, programs, progress, results, verdicts
from killpoint.clusters.local import LocalCluster
from killpoint.errors import KillpointError, Unavailable
from killpoint.faults import Chain
from killpoint.history import History
from killpoint.lab import Lab
from killpoint.objects import Object
from killpoint.paths import fixture
from killpoint.results import Environment, Report, TrialResult
from killpoint.store import Store
from killpoint.subject import Job
from killpoint.sweep import Sweep, blank, play


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    named: Sequence[str] = ()  # schedulers asked for by name
    programs: Mapping[str, Path] = field(default_factory=dict)
    parallel: int | None = None
    known_failures: Path | None = None
    port: int | None = None


class Run:
    """Starts nothing until its first sweep."""

    def __init__(self, options: Options, jobs: Sequence[Job] = ()) -> None:
        self.options = options
        self.on_sweep: Callable[[Sweep, list[TrialResult]], None] = lambda sweep, trials: None
        for job in jobs:
            job.verify()
        self._crds = _by_name([crd for job in jobs for crd in job.crds()])
        self._known = known.load(fixture("known-upstream.yaml"))
        if options.known_failures:
            self._known += known.load(options.known_failures)
        self.store = Store.create(options.out)
        self.report = Report(
            environment=Environment(cluster="local", killpoint=metadata.version("killpoint"))
        )
        self._lab: Lab | None = None
        self._failure: KillpointError | None = None
        # Suites that differ only in their checks judge the same histories.
        self._played: dict[tuple[str, str, Chain], str] = {}
        self._judged: dict[tuple[str, str, tuple[str, ...]], TrialResult] = {}
        self.save()

    @property
    def lab(self) -> Lab:
        if self._failure:
            raise self._failure
        if self._lab is None:
            cluster = LocalCluster(self.options.programs, self.options.port)
            try:
                cluster.start(list(self._crds.values()))
                self._lab = Lab(cluster, self.options.programs)
            except KillpointError as error:
                cluster.stop()
                self._failure = error
                raise
        return self._lab

    def sweep(self, sweep: Sweep) -> list[TrialResult]:
        try:
            job = self.prepare(sweep.job)
        except Unavailable as error:
            if self._failure:
                raise
            trials = [self.skip(sweep.prefix + "all", sweep.suite, sweep.job, str(error))]
        else:
            trials = self._sweep(sweep, job)
        self.save()
        self.on_sweep(sweep, trials)
        return trials

    def prepare(self, job: Job) -> Job:
        """Get the cluster ready for a job. One that tests a scheduler alone takes its version."""
        lab = self.lab
        if trouble := lab.trouble():
            raise KillpointError(trouble)
        if new := {name: crd for name, crd in _by_name(job.crds()).items() if name not in self._crds}:
            lab.install_crds(list(new.values()))
            self._crds |= new
        for spec in job.schedulers or ():
            name = spec.partition("@")[0]
            asked = next((s for s in self.options.named if s.partition("@")[0] == name), None)
            try:
                self._require_version(name, (asked or "").partition("@")[2] or spec.partition("@")[2])
                version = lab.scheduler(name, resume=bool(job.command)).version
            except Unavailable as error:
                if asked:
                    self.fail(f"--with {asked}: {error}")
                raise
            if not job.command:
                job = job.model_copy(update={"version": version})
        return job

    def _require_version(self, name: str, wanted: str) -> None:
        pinned = programs.version(name)
        if wanted.removeprefix("v") not in ("", pinned) and name not in self.options.programs:
            raise Unavailable(
                f"killpoint builds {name} {pinned}, not {wanted}. "
                f"Give your own build with --program {name}=PATH."
            )

    def _sweep(self, sweep: Sweep, job: Job) -> list[TrialResult]:
        title = f"{sweep.suite}: {job.subject} {job.name}".removesuffix(f" {job.subject}")
        with progress.step(title, only_if_long=True) as step:
            step.update("the clean trial")
            clean, result = self._trial(sweep, job, None, ())
            trials = [self.record(result)]
            if clean.doubts:  # its steps would not be the job's
                return trials
            chains = plan.trials(clean, sweep.faults, sweep.where)
            for chain in sweep.faults:
                if not plan.trials(clean, [chain], sweep.where):
                    spec = "+".join(fault.spec for fault in chain)
                    trials.append(self.skip(sweep.trial_id(chain), sweep.suite, job, f"{spec} fits no step"))
            width = self.options.parallel or min(8, 2 * len(os.sched_getaffinity(0)))
            width = 1 if plan.must_be_serial(clean, chains) else width
            step.estimate(clean.seconds * (1 + len(chains) / width))
            with ThreadPoolExecutor(width) as pool:
                futures = [pool.submit(lambda c: self._trial(sweep, job, clean, c)[1], c) for c in chains]
                try:
                    for future in futures:
                        step.update(f"{len(trials)} of {len(chains) + 1} trials")
                        trials.append(self.record(future.result()))
                except BaseException:
                    for future in futures:
                        if future.done() and not future.exception():
                            self.record(future.result())
                        future.cancel()
                    self.lab.cancelled.set()
                    pool.shutdown()
                    self.lab.cancelled.clear()
                    raise
            return trials

    def _trial(
        self, sweep: Sweep, job: Job, clean: History | None, chain: Chain
    ) -> tuple[History, TrialResult]:
        trial_id = sweep.trial_id(chain)
        key = (job.model_dump_json(), sweep.scenario.name, chain)
        if key in self._played:
            history = self.store.history(self._played[key])
            history.job = job
        else:
            history = play(self.lab, blank(job, sweep.scenario, clean), sweep.scenario, chain)
            self._played[key] = self.store.save_history(trial_id, history)
        return history, self.judge(history, self._played[key], sweep.checks, id=trial_id, suite=sweep.suite)

    def judge(
        self, history: History, stored: str, checks: Sequence[str], *, id: str, suite: str
    ) -> TrialResult:
        result = verdicts.judge(history, checks, self._known, id=id, suite=suite)
        result.history = stored
        return result

    def record(self, result: TrialResult) -> TrialResult:
        """Add a trial to the report, once: two sweeps of a suite can share their clean trial."""
        key = (result.suite, result.history or result.id, tuple(result.examined))
        if key not in self._judged:
            taken = {trial.id for trial in self.report.trials}
            names = (result.id if n == 1 else f"{result.id}~{n}" for n in range(1, len(taken) + 2))
            result.id = next(name for name in names if name not in taken)
            self._judged[key] = result
            self.report.trials.append(result)
        return self._judged[key]

    def skip(self, trial_id: str, suite: str, job: Job, reason: str) -> TrialResult:
        return self.record(
            TrialResult(
                id=trial_id,
                suite=suite,
                subject=job.subject,
                subject_version=job.version,
                job=job.name,
                scheduler=job.scheduler,
                verdict="skipped",
                reason=reason,
            )
        )

    def fail(self, reason: str) -> None:
        if reason not in self.report.errors:
            self.report.errors.append(reason)

    def save(self) -> None:
        if self._lab:
            self.report.environment.components = self._lab.components
        self.report.findings = results.findings(self.report.trials)
        self.store.save_report(self.report)

    def close(self, *, complete: bool) -> None:
        self.report.complete = complete
        try:
            self.save()
        finally:
            if lab := self._lab:
                try:
                    lab.close()
                finally:
                    lab.cluster.stop()


def _by_name(crds: Sequence[Object]) -> dict[str, Object]:
    return {crd["metadata"]["name"]: crd for crd in crds}
