"""The fixture `killpoint`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pytest

from killpoint import faults as fault_specs
from killpoint.base.documents import suggest
from killpoint.base.errors import KillpointError, UsageError
from killpoint.checks import named
from killpoint.engine import default_sweeps, plan
from killpoint.engine.sweep import Sweep
from killpoint.model.job import Job, words
from killpoint.pytest_plugin.session import Session
from killpoint.report import terminal
from killpoint.results import findings
from killpoint.results.models import Report
from killpoint.scenarios.catalog import SCENARIOS


@dataclass(frozen=True)
class Sweeper:
    """The fixture `killpoint`: one job, for one suite. `sweep` and `has` are its public part."""

    _session: Session
    suite: str
    job: Job

    def has(self, *needs: str) -> bool:
        """Whether the job has these features, as the marker's `needs` names them."""
        return self.job.has(needs)

    def _sweeps(self, scenario: str | None, faults: list[str], checks: list[str], where: str) -> list[Sweep]:
        job = self.job
        if scenario is None:
            job = job.model_copy(update={"faults": faults or job.faults, "checks": checks or job.checks})
            found = default_sweeps.sweeps(job, name_job=True, suite=self.suite)
            return [
                replace(sweep, job=self.job, named=checks, prefix=f"{self.suite}.{sweep.prefix}")
                for sweep in found
            ]
        for what, name, known in (("scenario", scenario, SCENARIOS), ("`where`", where, plan.WHERE)):
            if name not in known:
                raise UsageError(f"unknown {what} {name!r}. {suggest(name, known)}")
        checks = [named(name).name for name in checks or [self.suite]]
        played, prefix = SCENARIOS[scenario], f"{self.suite}.{job.name}.{scenario}."
        chains = fault_specs.parse(faults, basic=not played.life)
        return [Sweep(self.suite, job, played, chains, checks, where, prefix, named=checks)]

    def sweep(
        self,
        scenario: str | None = None,
        faults: str | Sequence[str] = (),
        *,
        checks: str | Sequence[str] = (),
        where: str = "everywhere",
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
                environment=run.report.environment,
                complete=True,
                findings=findings.group(trials),
                trials=trials,
            )
            pytest.fail(terminal.render(part, run.store.folder), pytrace=False)
        if "known" in outcomes:
            pytest.xfail(next(trial.known for trial in trials if trial.known))
        if "skipped" in outcomes:
            pytest.skip(next(trial.reason for trial in trials if trial.reason))
