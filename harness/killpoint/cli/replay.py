"""`killpoint replay`: one trial of a stored run, again."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from killpoint.base import redact
from killpoint.base.errors import UsageError
from killpoint.cli import options as o


def _show(what: str) -> None:
    from killpoint.report.text import printable

    print(printable(redact.text(what)), file=sys.stderr)


def _ask(what: str) -> None:
    from killpoint.report.text import printable

    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError(
            f"{printable(what)}\nThere is no terminal to confirm that on. Add --yes to run it, "
            "or give a command of your own after `--`."
        )
    print(printable(what), file=sys.stderr)
    print("Run it? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UsageError("the command was not confirmed, so nothing was run")


@o.with_site
def replay(
    site: o.SiteValues,
    folder: Annotated[Path, Argument(metavar="DIR", help="A stored run.")],
    trial: Annotated[str, Argument(metavar="TRIAL", help="A trial's id, as a finding gives it.")],
    command: Annotated[
        list[str] | None,
        Argument(
            metavar="[-- COMMAND...]", help="The subject's command, which a run's folder does not hold."
        ),
    ] = None,
    yes: Annotated[
        bool, Option("--yes", help="Run the command of somebody else's run without asking.")
    ] = False,
    load: o.Load = None,
    out: o.Out = None,
    known_failures: o.KnownFailures = None,
    keep: Annotated[bool, Option("--keep", help="Leave the cluster up, as the trial left it.")] = False,
) -> None:
    """Run one trial of a stored run again.

    A command that this user has not run before is shown first, and needs a yes.
    """
    from killpoint import extensions
    from killpoint.cli import execution
    from killpoint.config import sites
    from killpoint.engine import replays
    from killpoint.engine.run import Options, Run
    from killpoint.testbed.kept import Kept

    if out and out.resolve() == folder.resolve():
        raise UsageError(f"--out {out} would overwrite the run that is being replayed")
    extensions.load(load or ())
    stored = replays.load(folder, trial, command=command or (), confirm=_show if yes else _ask)
    place, named = replays.as_stored(sites.parse(site), stored)
    if keep and place.cluster == "existing":
        raise UsageError("--keep is for a local or a kind cluster: killpoint leaves nothing in one of yours")
    if keep and stored.history.job.runs_containers:
        raise UsageError("--keep cannot keep a trial that has `install` or `images`")
    started = Run(
        Options(out, named, place, None, known_failures, execution.command_line()), [stored.history.job]
    )

    def play_and_keep() -> None:
        (kept := Kept(place.cluster)).up(started.options.site)
        started.testbed.leave_as_it_is()
        replays.play(started, stored)
        namespace = started.store.history(started.report.trials[0].history).namespace
        print(
            "The trial's objects stay until the next run, or `killpoint cluster down`:\n"
            f"  kubectl --kubeconfig {shlex.quote(str(kept.kubeconfig))} --namespace {namespace} get all"
        )

    execution.execute(started, play_and_keep if keep else lambda: replays.play(started, stored), strict=False)
