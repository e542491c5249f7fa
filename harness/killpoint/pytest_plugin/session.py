"""A run as pytest drives it. One item is one sweep, and collecting them starts nothing."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from killpoint.base import redact
from killpoint.base.documents import suggest
from killpoint.base.errors import KillpointError, UsageError
from killpoint.config import conformance, settings, sites, subject_files
from killpoint.config.site_options import SITE_OPTIONS
from killpoint.engine.run import Options, Run
from killpoint.engine.sweep import Sweep
from killpoint.model.job import SCHEDULERS, TRAITS, Job, words
from killpoint.report import terminal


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
        self._times: dict[str, float | None] = {}

    @classmethod
    def from_pytest(cls, config: pytest.Config) -> "Session":
        option = config.option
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
        times = {"settle": option.killpoint_settle, "patience": option.killpoint_patience}
        session = cls(options, settings.timed(jobs, **times))
        session._times = times
        return session

    @property
    def run(self) -> Run:
        if self._run is None:
            self._run = Run(self._options, self._used)
        return self._run

    def jobs_for(
        self, file: Path, /, suite: str = "", needs: str | Sequence[str] = (), **keys: Any
    ) -> list[Job]:
        if not suite:
            raise UsageError('the marker needs the name of a suite, as in @pytest.mark.killpoint("my-suite")')
        for need in (needs := words(needs)):
            if need not in TRAITS:
                raise UsageError(f"unknown need {need!r}. {suggest(need, TRAITS)}")
        found = self._jobs
        if keys:
            own = (
                subject_files.load(file.parent / keys["subject"])
                if set(keys) == {"subject"}
                else [subject_files.inline(suite, keys, file)]
            )
            found = [
                conformance.with_schedulers(job, self._options.named)
                for job in settings.timed(own, **self._times)
            ]
        jobs = [job for job in found if job.has(needs)]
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

    def name_unserved(self) -> None:
        """A suite that applies to no job is a skip, so that it is not taken for a pass."""
        for suite, (job, needs) in self._needs.items():
            if suite not in self._served:
                features = " and ".join(need for need in needs if need != "program")
                stand_in = job.model_copy(update={"name": "", "schedulers": None})
                self.run.writer.skip(suite, stand_in, f"no job of this run declares {features}")

    def select(self, items: list[pytest.Item]) -> None:
        """Only the jobs of the tests that will run have to be runnable."""
        self._used = list({job.model_dump_json(): job for job in map(_job_of, items) if job}.values())

    def fail(self, message: str) -> str:
        """Returns it fit to be shown."""
        if self._run and self.gathered is None:
            self._run.writer.fail(message)
        return terminal.printable(redact.text(message))

    def finish(self, *, complete: bool) -> None:
        if self._run and self.gathered is None:
            self.name_unserved()
            self._run.close(complete=complete)

    def summary(self) -> str:
        run = self._run
        return terminal.render(run.report, run.store.folder) if run and run.report.trials else ""

    def errors(self) -> tuple[str, ...]:
        """Those of the run as a whole, fit to be shown."""
        if self._run:
            return tuple(map(terminal.printable, self._run.report.errors))
        return (self.fail(str(self.error)),) if self.error else ()
