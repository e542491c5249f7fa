"""A run as pytest drives it. One item is one sweep, and collecting them starts nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pytest

from killpoint import conformance, plan, settings
from killpoint import faults as fault_specs
from killpoint.errors import KillpointError, UsageError
from killpoint.report import terminal
from killpoint.results import Report, findings
from killpoint.run import Options, Run
from killpoint.scenario import Scenario
from killpoint.subject import SCHEDULERS, Job, words
from killpoint.sweep import Sweep


class Session:
    def __init__(self, options: Options, jobs: Sequence[Job], run: Run | None = None) -> None:
        self.error: KillpointError | None = None  # what ended the run early
        self._options = options
        self._jobs = jobs
        self._run = run
        # `killpoint run` brings its own run, and gathers the sweeps so that they can overlap.
        self.gathered: list[Sweep] | None = None if run is None else []
        self._needs: dict[str, Sequence[str]] = {}  # of the suites that have no job so far
        self._served: set[str] = set()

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
                programs=settings.own_programs(option.killpoint_program),
                parallel=option.killpoint_jobs,
                known_failures=option.killpoint_known_failures,
            )
            if options.out and hasattr(config, "workerinput"):  # each xdist worker has a run of its own
                options = replace(options, out=options.out / config.workerinput["workerid"])
            return cls(options, settings.timed(jobs, option.killpoint_settle))
        except UsageError as error:
            raise pytest.Collector.CollectError(f"killpoint: {error}") from None

    @property
    def run(self) -> Run:
        if self._run is None:
            self._run = Run(self._options, self._jobs)
        return self._run

    def jobs_for(self, suite: str, needs: Sequence[str] = ()) -> list[Job]:
        jobs = [job for job in self._jobs if conformance.has(job, needs)]
        self._needs.setdefault(suite, needs)
        if jobs:
            self._served.add(suite)
        return jobs

    def arrange(self, items: list[pytest.Item]) -> None:
        """Jobs that need no scheduler come first, so that their verdicts do not wait for a build."""

        def rank(item: pytest.Item) -> tuple[int, bool]:
            job = getattr(item, "callspec", None) and item.callspec.params.get("killpoint")  # type: ignore[attr-defined]
            if not isinstance(job, Job):
                return 0, False
            return max(
                (SCHEDULERS.index(name) + 1 for name in job.scheduler_names), default=0
            ), not job.command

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
        for suite, needs in self._needs.items():
            if suite not in self._served:
                features = " and ".join(need for need in needs if need != "program")
                stand_in = self._jobs[0].model_copy(update={"name": "", "schedulers": None})
                self.run.skip(suite, stand_in, f"no job of this run declares {features}")

    def finish(self, *, complete: bool) -> None:
        if self._run and self.gathered is None:
            self.name_unserved()
            self._run.close(complete=complete)

    def summary(self) -> str:
        run = self._run
        return terminal.render(run.report, run.store.folder) if run and run.report.trials else ""


@dataclass(frozen=True)
class Sweeper:
    _session: Session
    suite: str
    job: Job

    def sweep(
        self,
        scenario: Scenario,
        faults: str | Sequence[str] = (),
        *,
        checks: str | Sequence[str] = (),
        where: plan.Where = plan.everywhere,
    ) -> None:
        """Run the clean trial and one for each step and fault. `checks` defaults to the suite's own."""
        __tracebackhide__ = True
        prefix = f"{self.suite}.{self.job.name}.{scenario.name}."
        try:
            chains = fault_specs.parse(words(faults))
            sweep = Sweep(
                self.suite, self.job, scenario, chains, words(checks) or [self.suite], where, prefix
            )
            if self._session.gathered is not None:
                self._session.gathered.append(sweep)
                return
            run = self._session.run
            trials = run.sweep([sweep])
        except KillpointError as error:
            self._session.error = error
            pytest.exit(f"killpoint: {error}", error.status)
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
