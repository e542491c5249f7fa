"""`killpoint report`: runs and shards, merged into a compatibility report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from killpoint.cli import options as o


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Stored runs, or folders of them.")],
    out: Annotated[Path, Option("--out", metavar="DIR", help="Where the report and its evidence go.")],
    standalone: Annotated[
        bool, Option("--standalone", help="Write the Markdown page with no links to other files.")
    ] = False,
    strict: o.Strict = False,
) -> None:
    """Merge runs and shards into a matrix of versions and suites, with what changed between versions."""
    from killpoint.report.merged import inputs, matrix, output, terminal

    runs = inputs.load(folders, out)
    merged = matrix.merge(runs)
    output.write(out, merged, runs, standalone=standalone)
    print(terminal.render(merged, out))
    raise Exit(matrix.status(runs, strict=strict))
