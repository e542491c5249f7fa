"""The `killpoint` command. It imports little until it has work, so that --help is quick."""

import io
import sys

import typer

from killpoint.base.errors import ExitStatus, KillpointError
from killpoint.cli import accept, cluster, doctor, judge, replay, report, run, sweep

_TYPERS_INTERRUPT = 130

app = typer.Typer(
    help="Finds what a Kubernetes batch client or operator leaves behind when it dies halfway.",
    epilog="Exit status: 0 nothing failed, 1 a check failed, 2 wrong usage or input, 3 no full answer.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run.run)
app.command(context_settings={"allow_interspersed_args": False})(sweep.sweep)
app.command()(replay.replay)
app.command()(judge.judge)
app.command()(accept.accept)
app.command()(report.report)
app.command()(doctor.doctor)
app.add_typer(cluster.app, name="cluster")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII locale must not turn a verdict into a crash
        sys.stdout.reconfigure(errors="backslashreplace")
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
