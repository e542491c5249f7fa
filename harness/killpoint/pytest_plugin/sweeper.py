"""The fixture `killpoint`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pytest

from killpoint import faults as fault_specs
from killpoint.base.documents import suggest
from killpoint.base.errors import KillpointError, UsageError
from killpoint.checks import CHECKS
from killpoint.engine import default_sweeps, plan
from killpoint.engine.sweep import Sweep
from killpoint.model.job import Job, words
from killpoint.pytest_plugin.session import Session
from killpoint.report import terminal
from killpoint.results.models import Report, findings
from killpoint.scenarios.catalog import SCENARIOS, Scenario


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
            found = default_sweeps.sweeps(job, name_job=True, suite=self.suite)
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
