"""`killpoint replay`: one trial of a stored run, again."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from killpoint.cli import options as o
from killpoint.errors import UsageError


def replay(
    folder: Annotated[Path, Argument(metavar="DIR", help="A stored run.")],
    trial: Annotated[str, Argument(metavar="TRIAL", help="A trial's id, as a finding gives it.")],
    out: o.Out = None,
    cluster: o.Cluster = "local",
    program: o.Program = None,
    known_failures: o.KnownFailures = None,
    port: o.Port = None,
) -> None:
    """Run one trial of a stored run again. This runs the command that the run stored."""
    from killpoint import replays, settings
    from killpoint.cli import conduct
    from killpoint.run import Options, Run

    conduct.require_local(cluster)
    if out and out.resolve() == folder.resolve():
        raise UsageError(f"--out {out} would overwrite the run that is being replayed")
    stored = replays.load(folder, trial)
    options = Options(out, (), settings.own_programs(program or ()), None, known_failures, port)
    started = Run(options, [stored.history.job])
    conduct.conduct(started, lambda: replays.play(started, stored), strict=False)
