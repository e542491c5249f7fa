"""The merged report's folder. It stands alone, and nothing in it that killpoint did not write is touched."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from killpoint.base.errors import UsageError
from killpoint.report import html, page, text, write_all
from killpoint.report.merged import markdown
from killpoint.report.merged.inputs import Input
from killpoint.report.merged.model import LEGEND, Compatibility
from killpoint.results.run_folder import ResultFolder
from killpoint.results.store import Store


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


def _publish(draft: Path, out: ResultFolder) -> None:
    files = (path for path in sorted(draft.rglob("*")) if path.is_file() and path.name != Store.ledger)
    names = [path.relative_to(draft).as_posix() for path in files]
    out.clear()
    out.require_room(names)
    for name in names:
        out.write(name, (draft / name).read_bytes())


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
            _publish(draft.folder, ResultFolder(out))
    except OSError as error:
        raise UsageError(
            text.line(f"cannot write the report to {out}: {error.strerror} ({error.filename or out})")
        ) from error
