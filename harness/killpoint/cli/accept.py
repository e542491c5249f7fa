"""`killpoint accept`: a stored run's findings become known failures."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from killpoint.base.errors import UsageError


def accept(
    folder: Annotated[Path, Argument(metavar="DIR", help="A stored run.")],
    known_failures: Annotated[Path, Option(metavar="FILE", help="The file to make or add to.")],
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why, such as a bug's number.")] = None,
    only: Annotated[
        list[str] | None,
        Option(
            metavar="WORD",
            help="Only findings with this alias, kind, name, cause, check, job or trial. Repeat to narrow.",
        ),
    ] = None,
    prune: Annotated[bool, Option("--prune", help="Drop the entries that no longer occur.")] = False,
) -> None:
    """Add a stored run's findings to a known-failures file, so that only new ones fail."""
    from killpoint.report import terminal
    from killpoint.results import accepting

    if not (reason or "").strip() and (reason is not None or only or not prune):
        raise UsageError("say why the findings are accepted, with --reason TEXT")
    outcome = accepting.accept(folder, known_failures, reason, only or (), prune=prune)
    lines = [f"accepted: {entry}" for entry in outcome.added]
    lines += [f"dropped: {entry}" for entry in outcome.dropped]
    counts = [f"{len(outcome.added)} added", *([f"{len(outcome.dropped)} dropped"] if prune else [])]
    lines.append(f"{known_failures}: {', '.join(counts)}")
    if outcome.left:
        lines.append(f"Findings that still fail: {outcome.left}")
    if outcome.unanswered:
        lines.append(f"Inconclusive trials, which cannot be accepted: {outcome.unanswered}")
    print(terminal.printable("\n".join(lines)))
