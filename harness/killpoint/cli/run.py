"""`killpoint run`: the conformance suites."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from killpoint.cli import options as o
from killpoint.cli import tuning


@o.with_site
def run(
    site: o.SiteValues,
    suites: Annotated[list[str] | None, Argument(metavar="[SUITE]...", help="Default: all five.")] = None,
    subject: o.Subject = None,
    only: o.Only = None,
    subject_version: o.SubjectVersion = None,
    crd: o.Crd = None,
    defect: Annotated[str | None, Option(metavar="NAME", help="Bring back a bug in the reference.")] = None,
    out: o.Out = None,
    with_: o.With = None,
    jobs: o.Jobs = None,
    settle: o.Settle = None,
    patience: o.Patience = None,
    timeout: o.Timeout = None,
    known_failures: o.KnownFailures = None,
    strict: o.Strict = False,
    failed_first: o.FailedFirst = False,
    fail_fast: o.FailFast = False,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run one of N parts of the suites.")] = None,
) -> None:
    """Run the conformance suites, by default on the reference orchestrator.

    The suites are owner-references, garbage-collection, placeholders, recovery-order and flavor-persistence.
    """
    tuning.load_engine(site)
    from killpoint.cli import execution, suite_runner
    from killpoint.config import conformance, settings, sites
    from killpoint.engine.run import Options, Run

    files = suite_runner.files(suites or conformance.SUITES)
    named = settings.schedulers(with_)
    chosen = settings.timed(
        conformance.only(conformance.jobs(subject, defect, named), only),
        settle=settle,
        patience=patience,
        timeout=timeout,
    )
    more = [*map(Path.absolute, crd or ())]
    chosen = [
        job.model_copy(update={"version": subject_version or job.version, "crd": job.crd + more})
        for job in chosen
    ]
    options = Options(
        out,
        named or (),
        sites.parse(site),
        jobs,
        known_failures,
        execution.command_line(),
        settings.shard(shard),
        failed_first=failed_first,
        fail_fast=fail_fast,
    )
    started = Run(options, chosen)
    started.on_sweep = execution.show_sweep
    execution.execute(started, lambda: suite_runner.run(started, chosen, files), strict=strict)
