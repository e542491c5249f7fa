"""`killpoint judge`: new verdicts for a stored run."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from killpoint.base.errors import UsageError
from killpoint.cli import options as o


def judge(
    folder: Annotated[Path, Argument(metavar="DIR", help="A stored run.")],
    known_failures: o.KnownFailures = None,
    checks: Annotated[str | None, Option(metavar="A,B", help="Default: those that the run had.")] = None,
    load: o.Load = None,
    out: o.Out = None,
    strict: o.Strict = False,
) -> None:
    """Judge a stored run again, with no cluster. It runs nothing, and writes a new run."""
    from killpoint import extensions
    from killpoint.engine import rejudge
    from killpoint.model.job import words
    from killpoint.report import terminal

    if checks is not None and not words(checks):
        raise UsageError("--checks is empty")
    extensions.load(load or ())
    store, report = rejudge.judge(folder, known_failures, words(checks or ""), out)
    if report.trials:
        print(terminal.render(report, store.folder), flush=True)
    for message in report.errors or ([] if report.trials else [f"{folder} has no trial to judge"]):
        print(terminal.printable(f"killpoint: {message}"), file=sys.stderr)
    sys.exit(report.status(strict=strict))
