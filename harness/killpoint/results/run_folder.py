"""A folder of results. Only a file that is still as killpoint wrote it is ever replaced or deleted."""

import contextlib
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from killpoint.base.errors import KillpointError, UsageError

RUNS = Path("killpoint-runs")

# A run of version 0.1.0 has no ledger, nor has one whose hidden files were left out of an upload.
# Its files are known by their names and by how they begin.
_UNLISTED = {
    r"report\.json": rb'\{\s*"schema":.*"killpoint":',
    r"junit\.xml": rb".*<testsuites [^>]*killpoint",
    r"report\.md": rb"#+ killpoint",
    r"report\.html": rb".*<title>killpoint",
    r"histories/.*\.kp-\w+\.json": rb'\{\s*"schema":',
    r"logs/(etcd|events|kube-|vc-|volcano|yunikorn|kueue)[\w.-]*\.log": rb"",
}


class ResultFolder:
    ledger = ".killpoint-files"  # a line for each write: the content's digest, and the file's name

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._root = Path(os.path.realpath(folder))  # `latest` moves on when another run starts
        self._written: set[str] = set()

    def holds(self, path: str | Path) -> bool:
        """Whether a path, taken from the folder and with its links followed, stays in it."""
        return "\0" not in str(path) and Path(os.path.realpath(self._root / path)).is_relative_to(self._root)

    def write(self, name: str, content: str | bytes) -> None:
        """Whole or not at all, however killpoint is stopped."""
        data = content.encode() if isinstance(content, str) else content
        path, draft = self._root / name, self._draft(name)
        try:
            self.require_room([name])
            path.parent.mkdir(parents=True, exist_ok=True)
            with (self._root / self.ledger).open("ab") as ledger:
                ledger.write(b"\n" + _entry(name, data))
            draft.unlink(missing_ok=True)
            draft.write_bytes(data)
            draft.replace(path)
        except OSError as error:
            with contextlib.suppress(OSError):
                draft.unlink()
            raise KillpointError(f"cannot write {self.folder / name}: {error.strerror}") from error
        self._written.add(name)

    def remove(self, name: str) -> None:
        """Delete a file that `write` made."""
        if name in self._written and self._is_direct(name):
            self._written.discard(name)
            (self._root / name).unlink(missing_ok=True)

    def clear(self, inputs: Iterable[Path] = ()) -> None:
        """Delete the results that are there, unless the command is about to read some of them."""
        read = [Path(os.path.realpath(path)) for path in inputs if self.holds(path.absolute())]
        try:
            own = self._own()
            if any((self._root / name).is_relative_to(path) for name in own for path in read):
                return
            for name in sorted(own, key=lambda name: "/" in name):  # the verdicts first
                (self._root / name).unlink()
                self._draft(name).unlink(missing_ok=True)
            for parent in sorted({p for name in own for p in Path(name).parents[:-1]}, reverse=True):
                with contextlib.suppress(OSError):  # it holds more
                    (self._root / parent).rmdir()
            if self._is_file(self.ledger):
                (self._root / self.ledger).unlink()
        except OSError as error:
            raise UsageError(f"cannot clear the results in {self.folder}: {error.strerror}") from error
        self._written.clear()

    def require_room(self, names: Iterable[str]) -> None:
        for name in (self.ledger, *names):
            is_new = name not in self._written and name != self.ledger and os.path.lexists(self._root / name)
            if not self._is_direct(name):
                problem = "is reached through a symbolic link, and killpoint writes through none"
            elif is_new and name not in self._own():
                problem = "is not as killpoint wrote it, and would be overwritten"
            else:
                continue
            raise UsageError(f"{self.folder / name} {problem}. Move it, or name another folder with --out.")

    def _own(self) -> set[str]:
        if not self._is_file(self.ledger):
            return self._unlisted()
        entries = set((self._root / self.ledger).read_bytes().splitlines())
        names = filter(self._is_file, {os.fsdecode(entry.partition(b"  ")[2]) for entry in entries})
        return {name for name in names if _entry(name, (self._root / name).read_bytes()) in entries}

    def _unlisted(self) -> set[str]:
        return set()

    def _draft(self, name: str) -> Path:
        return (self._root / name).with_name(f".{Path(name).name}.part")

    def _is_direct(self, name: str) -> bool:
        """Whether it lies in the folder, with no link on the way."""
        return self.holds(name) and Path(os.path.realpath(self._root / name)) == self._root / name

    def _is_file(self, name: str) -> bool:
        return self._is_direct(name) and os.path.isfile(self._root / name)  # noqa: PTH113 (it never raises)


class RunFolder(ResultFolder):
    ledger = ".killpoint-run"

    @classmethod
    def create(cls, out: Path | None) -> Self:
        """With no earlier run's results in it, and no other file where this run's will go."""
        try:
            if out is None:
                RUNS.mkdir(exist_ok=True)
                out = RUNS / Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=RUNS)).name
                with contextlib.suppress(OSError):  # a convenience that another run may be racing for
                    (link := out / "latest").symlink_to(out.name)
                    if (RUNS / "latest").is_symlink() or not (RUNS / "latest").exists():
                        link.replace(RUNS / "latest")
            made = cls(out)
            made.clear()
            made.require_room(["report.json", "junit.xml", "report.md", "report.html", "histories/*"])
            (out / "histories").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"cannot write results to {out or RUNS}: {error.strerror}. Use --out."
            ) from error
        return made

    def _unlisted(self) -> set[str]:
        if not self._looks_own("report.json"):
            return set()
        paths = (path for pattern in ("*", "histories/*", "logs/*") for path in self._root.glob(pattern))
        return set(filter(self._looks_own, (str(path.relative_to(self._root)) for path in paths)))

    def _looks_own(self, name: str) -> bool:
        for pattern, beginning in _UNLISTED.items():
            if re.fullmatch(pattern, name) and self._is_file(name):
                with (self._root / name).open("rb") as file:
                    return bool(re.match(beginning, file.read(4096), re.DOTALL))
        return False


def _entry(name: str, content: bytes) -> bytes:
    return os.fsencode(f"{hashlib.sha256(content).hexdigest()}  {name}")
