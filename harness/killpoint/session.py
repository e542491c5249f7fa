"""A run as pytest drives it. One item is one sweep, and collecting them starts nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

from killpoint import adhoc, conformance, plan, redact, settings, sites, subject
from killpoint import faults as fault_specs
from killpoint.checks import CHECKS
from killpoint.documents import suggest
from killpoint.errors import KillpointError, UsageError
from killpoint.report import terminal
from killpoint.results import Report, findings
from killpoint.run import Options, Run
from killpoint.scenario import SCENARIOS, Scenario
from killpoint.site_options import SITE_OPTIONS
from killpoint.subject import SCHEDULERS, Job, words
from killpoint.sweep import Sweep


def _job_of(item: pytest.Item) -> Job | None:
    job = item.callspec.params.get("killpoint") if hasattr(item, "callspec") else None
    return job if isinstance(job, Job) else None


class Session:
    def __init__(self, options: Options, jobs: Sequence[Job], run: Run | None = None) -> None:
        self.error: KillpointError | None = None  # what ended the run early
        self._options = options
        self._jobs = jobs
        self._run = run
        # `killpoint run` brings its own run, and gathers the sweeps so that they can overlap.
        self.gathered: list[Sweep] | None = None if run is None else []
        self._needs: dict[str, tuple[Job, Sequence[str]]] = {}  # by suite: a job to name, and what it takes
        self._served: set[str] = set()
        self._used: list[Job] = []
        self._settle: float | None = None

    @classmethod
    def from_pytest(cls, config: pytest.Config) -> "Session":
        option = config.option
        try:
            named = settings.schedulers(option.killpoint_with)
            settings.positive("--killpoint-jobs", option.killpoint_jobs)
            jobs = conformance.jobs(option.killpoint_subject, option.killpoint_defect, named)
            options = Options(
                out=option.killpoint_out,
                named=named or (),
                site=sites.parse({o.key: getattr(option, f"killpoint_{o.key}") for o in SITE_OPTIONS}),
                parallel=option.killpoint_jobs,
                known_failures=option.killpoint_known_failures,
                command=["pytest", *config.invocation_params.args],
            )
            if options.out and hasattr(config, "workerinput"):  # each xdist worker has a run of its own
                options = replace(options, out=options.out / config.workerinput["workerid"])
            session = cls(options, settings.timed(jobs, option.killpoint_settle))
            session._settle = option.killpoint_settle
            return session
        except UsageError as error:
            raise pytest.Collector.CollectError(f"killpoint: {error}") from None

    @property
    def run(self) -> Run:
        if self._run is None:
            self._run = Run(self._options, self._used)
        return self._run

    def jobs_for(self, mark: pytest.Mark, file: Path) -> list[Job]:
        try:
            return self._jobs_for(file, *mark.args, **mark.kwargs)
        except UsageError as error:
            raise pytest.Collector.CollectError(f"killpoint: {error}") from None

    def _jobs_for(
        self, file: Path, /, suite: str = "", needs: str | Sequence[str] = (), **keys: Any
    ) -> list[Job]:
        if not suite:
            raise UsageError('the marker needs the name of a suite, as in @pytest.mark.killpoint("my-suite")')
        for need in (needs := words(needs)):
            if need not in conformance.TRAITS:
                raise UsageError(f"unknown need {need!r}. {suggest(need, conformance.TRAITS)}")
        found = self._jobs
        if keys:
            own = (
                subject.load(file.parent / keys["subject"])
                if set(keys) == {"subject"}
                else [subject.inline(suite, keys, file)]
            )
            found = [
                conformance.with_schedulers(job, self._options.named)
                for job in settings.timed(own, self._settle)
            ]
        jobs = [job for job in found if conformance.has(job, needs)]
        self._needs.setdefault(suite, (found[0], needs))
        if jobs:
            self._served.add(suite)
        return jobs

    def arrange(self, items: list[pytest.Item]) -> None:
        """Jobs that need no scheduler come first, so that their verdicts do not wait for a build."""

        def rank(item: pytest.Item) -> tuple[int, bool]:
            if not (job := _job_of(item)):
                return 0, False
            return max(
                (SCHEDULERS.index(name) + 1 for name in job.scheduler_names), default=0
            ), not job.has_program

        items.sort(key=rank)

    def sweeper(self, request: pytest.FixtureRequest) -> "Sweeper":
        mark = request.node.get_closest_marker("killpoint")
        if mark is None:
            pytest.fail(
                "the fixture killpoint needs @pytest.mark.killpoint(SUITE) on its test", pytrace=False
            )
        return Sweeper(self, mark.args[0] if mark.args else mark.kwargs["suite"], request.param)

    def name_unserved(self) -> None:
        """A suite that applies to no job is a skip, so that it is not taken for a pass."""
        for suite, (job, needs) in self._needs.items():
            if suite not in self._served:
                features = " and ".join(need for need in needs if need != "program")
                stand_in = job.model_copy(update={"name": "", "schedulers": None})
                self.run.journal.skip(suite, stand_in, f"no job of this run declares {features}")

    def select(self, items: list[pytest.Item]) -> None:
        """Only the jobs of the tests that will run have to be runnable."""
        self._used = list({job.model_dump_json(): job for job in map(_job_of, items) if job}.values())

    def fail(self, message: str) -> str:
        """Returns it fit to be shown."""
        if self._run and self.gathered is None:
            self._run.journal.fail(message)
        return redact.text(message)

    def finish(self, *, complete: bool) -> bool:
        """Whether the run as a whole had no error."""
        if self._run and self.gathered is None:
            self.name_unserved()
            self._run.close(complete=complete)
            return not self._run.report.errors
        return True

    def summary(self) -> str:
        if not (run := self._run):
            return ""
        errors = [terminal.printable(f"killpoint: {error}") for error in run.report.errors]
        return "\n".join([terminal.render(run.report, run.store.folder)] * bool(run.report.trials) + errors)


@dataclass(frozen=True)
class Sweeper:
    """The fixture `killpoint`: one job, for one suite. `sweep` is its public part."""

    _session: Session
    suite: str
    job: Job

    def _sweeps(
        self, scenario: str | Scenario | None, faults: list[str], checks: list[str], where: plan.Where
    ) -> list[Sweep]:
        job = self.job
        if scenario is None:
            job = job.model_copy(update={"faults": faults or job.faults, "checks": checks or job.checks})
            found = adhoc.sweeps(job, name_job=True, suite=self.suite)
            return [
                replace(sweep, job=self.job, named=checks, prefix=f"{self.suite}.{sweep.prefix}")
                for sweep in found
            ]
        if isinstance(scenario, str):
            if scenario not in SCENARIOS:
                raise UsageError(f"unknown scenario {scenario!r}. {suggest(scenario, SCENARIOS)}")
            scenario = SCENARIOS[scenario]
        for name in (checks := checks or [self.suite]):
            if name not in CHECKS:
                raise UsageError(f"unknown check {name!r}. {suggest(name, CHECKS)}")
        prefix = f"{self.suite}.{job.name}.{scenario.name}."
        return [
            Sweep(
                self.suite,
                job,
                scenario,
                fault_specs.parse(faults, basic=not scenario.is_life),
                checks,
                where,
                prefix,
                named=checks,
            )
        ]

    def sweep(
        self,
        scenario: str | Scenario | None = None,
        faults: str | Sequence[str] = (),
        *,
        checks: str | Sequence[str] = (),
        where: plan.Where = plan.everywhere,
    ) -> None:
        """Run the clean trial and one for each step and fault, and fail the test unless all pass.

        With no scenario it does as `killpoint sweep`. With one, there is no fault unless it is named,
        and the check is by default the one with the suite's name.
        """
        __tracebackhide__ = True
        try:
            sweeps = self._sweeps(scenario, list(words(faults)), list(words(checks)), where)
            if self._session.gathered is not None:
                self._session.gathered += sweeps
                return
            run = self._session.run
            trials = run.sweep(sweeps)
        except KillpointError as error:
            self._session.error = error
            message = self._session.fail(str(error))
            pytest.exit(f"killpoint: {message}", error.status)
        outcomes = {trial.outcome for trial in trials}
        if outcomes & {"fail", "inconclusive"}:
            part = Report(
                environment=run.report.environment, complete=True, findings=findings(trials), trials=trials
            )
            pytest.fail(terminal.render(part, run.store.folder), pytrace=False)
        if "known" in outcomes:
            pytest.xfail(next(trial.known for trial in trials if trial.known))
        if "skipped" in outcomes:
            pytest.skip(next(trial.reason for trial in trials if trial.reason))
