"""The merged report's folder. It stands alone, and nothing in it that killpoint did not write is touched."""

import contextlib
import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from killpoint.base.errors import UsageError
from killpoint.report import html, page, text, write_all
from killpoint.report.merged import markdown
from killpoint.report.merged.inputs import Input
from killpoint.report.merged.model import LEGEND, Compatibility
from killpoint.results.store import Store

# A line for each file that killpoint wrote: its digest and its name.
LEDGER = ".killpoint-files"


def _copy(run: Input, draft: Path) -> None:
    """The pages are made anew, since those of the input may be missing, stale or not killpoint's."""
    store = Store(draft / run.evidence)
    (store.folder / "histories").mkdir(parents=True)
    for name in filter(page.is_history, {trial.history for trial in run.report.trials}):
        source = run.folder / name
        # The folder gets published, so a link must not bring in a file from elsewhere.
        if _is_file(source) and source.resolve().is_relative_to(run.folder.resolve()):
            shutil.copyfile(source, store.folder / name)
    shutil.copyfile(run.folder / "report.json", store.folder / "report.json")
    write_all(store, run.report, shown_as=Path(run.evidence))


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # such as a name that is too long
        return False


def _entry(folder: Path, name: str) -> str:
    with (folder / name).open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}"


def _is_ours(out: Path, name: str, ledger: set[str]) -> bool:
    path = out / name
    is_inside = _is_file(path) and path.resolve() == out.resolve() / name
    return is_inside and _entry(out, name) in ledger


def _record(out: Path, entries: Iterable[str]) -> None:
    Store(out).write(LEDGER, "".join(f"{entry}\n" for entry in sorted(entries)))


def _publish(draft: Path, out: Path) -> None:
    names = [path.relative_to(draft).as_posix() for path in sorted(draft.rglob("*")) if path.is_file()]
    new = {_entry(draft, name) for name in names}
    ledger = out / LEDGER
    old = set(ledger.read_text("utf-8", "replace").splitlines()) if ledger.is_file() else set()
    both = old | new
    for name in names:
        if ((out / name).exists() or (out / name).is_symlink()) and not _is_ours(out, name, both):
            raise UsageError(
                text.line(
                    f"{out / name} is not as `killpoint report` wrote it, and would be overwritten. "
                    "Move it, or name another folder with --out."
                )
            )
    _record(out, both)  # so that an interrupted merge can be repeated
    for name in names:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)
    for name in {entry.partition("  ")[2] for entry in old} - set(names):
        if _is_ours(out, name, old):
            (out / name).unlink()
            for parent in Path(name).parents[:-1]:
                with contextlib.suppress(OSError):  # it holds more
                    (out / parent).rmdir()
    _record(out, new)


def write(out: Path, merged: Compatibility, runs: Sequence[Input], *, standalone: bool) -> None:
    try:
        if (out / "report.json").exists():
            raise UsageError(text.line(f"--out {out} holds a run. Name another folder."))
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as name:
            draft = Store(Path(name))
            for run in runs:
                _copy(run, draft.folder)
            draft.write("index.html", html.render("merged.html", merged=merged, legend=LEGEND))
            draft.write("compatibility.md", markdown.render(merged, standalone=standalone))
            draft.write("compatibility.json", json.dumps(merged.model_dump(by_alias=True), indent=1) + "\n")
            _publish(draft.folder, out)
    except OSError as error:
        raise UsageError(
            text.line(f"cannot write the report to {out}: {error.strerror} ({error.filename or out})")
        ) from error
