"""What every command does around its trials: show them as they end, report, and exit."""

import sys
from collections.abc import Callable
from typing import NoReturn

from killpoint.base.errors import ExitStatus, KillpointError, UsageError
from killpoint.engine.run import Run
from killpoint.engine.sweep import Sweep
from killpoint.report import terminal
from killpoint.results.models import TrialResult


def command_line() -> list[str]:
    """This command line, without where its results go."""
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    own = [
        w
        for before, w in zip(["", *words], words[:end], strict=False)
        if "--out" not in (before, w.partition("=")[0])
    ]
    return ["killpoint", *own, *words[end:]]


def _title(sweep: Sweep) -> str:
    return f"{sweep.suite}: {terminal.job_title(sweep.job.subject, sweep.job.name)}, {sweep.scenario.name}"


def show_plan(sweep: Sweep, size: str) -> None:
    print(terminal.line(f"{_title(sweep)}: {size}") + "\n", end="", flush=True)  # sweeps plan side by side


def show_sweep(sweep: Sweep, trials: list[TrialResult]) -> None:
    print(f"{_title(sweep)}: {terminal.tally(trials)}", flush=True)


def execute(run: Run, work: Callable[[], object], *, strict: bool) -> NoReturn:
    complete, usage = False, False
    try:
        work()
        complete = True
    except KeyboardInterrupt:
        run.writer.fail("interrupted")
    except KillpointError as error:
        run.writer.fail(str(error))
        usage = isinstance(error, UsageError)
    finally:
        run.close(complete=complete)
    if run.report.trials:
        print(f"\n{terminal.render(run.report, run.store.folder)}", flush=True)
    for message in run.report.errors:
        print(f"killpoint: {message}", file=sys.stderr)
    sys.exit(ExitStatus.USAGE if usage else run.report.status(strict=strict))
