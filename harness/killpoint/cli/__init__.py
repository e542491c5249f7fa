"""The `killpoint` command. It imports little until it has work, so that --help is quick."""

import sys
from typing import Annotated

import typer

from killpoint.base.errors import ExitStatus, KillpointError
from killpoint.cli import accept, cluster, doctor, judge, replay, report, run, sweep
from killpoint.cli.commands import Merges, StartsProcesses, Sweeps, Writes

_TYPERS_INTERRUPT = 130

app = typer.Typer(
    help="Finds what a Kubernetes batch client or operator leaves behind when it dies halfway.",
    epilog="Exit status: 0 nothing failed, 1 a check failed, 2 wrong usage or input, 3 no full answer.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=StartsProcesses)(run.run)
app.command(cls=Sweeps, context_settings={"allow_interspersed_args": False})(sweep.sweep)
app.command(cls=StartsProcesses)(replay.replay)
app.command(cls=Writes)(judge.judge)
app.command()(accept.accept)
app.command(cls=Merges)(report.report)
app.command(cls=StartsProcesses)(doctor.doctor)
app.add_typer(cluster.app, name="cluster")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(f"killpoint {metadata.version('killpoint')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except SystemExit as ending:
        if ending.code == _TYPERS_INTERRUPT:
            raise KeyboardInterrupt from None
        raise
    except KillpointError as error:
        from killpoint.base import redact

        print(f"killpoint: {redact.text(str(error))}", file=sys.stderr)
        sys.exit(error.status)
    except Exception:
        # A bug of ours must not look like status 1, a finding.
        sys.excepthook(*sys.exc_info())
        sys.exit(ExitStatus.NO_ANSWER)
