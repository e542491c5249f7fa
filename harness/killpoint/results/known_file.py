"""Changes a known-failures file in place. The user's entries and comments stay."""

import contextlib
import difflib
import fcntl
import io
import json
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.emitter import RoundTripEmitter
from ruamel.yaml.error import YAMLError
from ruamel.yaml.resolver import VersionedResolver

from killpoint.base import documents
from killpoint.base.errors import UsageError
from killpoint.results import known
from killpoint.results.known import Known

_HEADER = "# Findings that killpoint accepts, each with its reason.\n"
# The comments and markers above the content, the content, and those below it.
_PARTS = re.compile(
    r"((?:(?: *#.*|%.*|---(?: +#.*)?| *)\n)*)((?:.*\n)*?)((?:(?: {0,2}#.*|\.\.\.|---|)\n)*)\Z"
)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Two commands at once must not lose each other's entries. The file is replaced, so lock its folder."""
    try:
        folder = os.open(path.resolve().parent, os.O_RDONLY)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    try:
        with contextlib.suppress(OSError):  # some file systems have no locks
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def update(path: Path, add: Sequence[Known], drop: Collection[int]) -> None:
    """Add entries and drop others by their position: all of it, or nothing."""
    old = documents.read_text(path) if path.exists() else "{}" if path.suffix == ".json" else _HEADER
    wanted = [entry for index, entry in enumerate(known.load(path, old)) if index not in drop] + list(add)
    fields = [entry.model_dump(by_alias=True, exclude_defaults=True) for entry in add]
    newline = next(iter(re.findall(r"\r\n?|\n", old)), "\n")
    text = re.sub(r"\r\n?", "\n", old)
    try:
        text = _json(text, fields, drop) or _yaml(text, fields, drop)
        is_right = known.load(path, text) == wanted
    except (YAMLError, UsageError):
        is_right = False
    if not is_right:
        raise UsageError(
            f"{path} is left as it was: killpoint cannot edit it without changing its other entries. "
            "Write it as one plain list, or edit it by hand."
        )
    _replace(path, text.replace("\n", newline))


def _replace(path: Path, text: str) -> None:
    target = path.resolve()
    draft = target.with_name(f".{target.name}.part")
    try:
        old = documents.Decoded(target.read_bytes() if target.exists() else b"")
        mark = "\ufeff" if old.buffer.startswith("\ufeff") else ""
        with draft.open("wb") as file:
            file.write((mark + text).encode(old.encoding))
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


def _schema(data: dict[str, Any], add: list[dict[str, Any]]) -> int:
    """A file that only loses entries still opens in the version that wrote it."""
    return known.SCHEMA if add or str(data.get("schema")).startswith(str(known.SCHEMA)) else 1


def _json(text: str, add: list[dict[str, Any]], drop: Collection[int]) -> str | None:
    try:
        data = json.loads(text, parse_float=str)  # version 1.10 is not 1.1
    except ValueError:
        return None
    kept = [entry for index, entry in enumerate((data or {}).get("known") or ()) if index not in drop]
    return (
        json.dumps({"schema": _schema(data or {}, add), "known": kept + add}, indent=2, ensure_ascii=False)
        + "\n"
    )


class _AsTyped(VersionedResolver):
    """Every value is text, so that `+1` and `True` are written back as they were."""

    versioned_resolver: Any = {}  # noqa: RUF012


class _Emitter(RoundTripEmitter):
    def expect_flow_mapping(self, *args: Any, **keys: Any) -> None:
        # After `known:  # comment`, ruamel.yaml 0.19 keeps this set and joins two lines of a later entry.
        self.no_newline = False
        super().expect_flow_mapping(*args, **keys)


def _yaml(text: str, add: list[dict[str, Any]], drop: Collection[int]) -> str:
    editor = YAML()
    editor.Resolver, editor.Emitter = _AsTyped, _Emitter
    editor.preserve_quotes, editor.width = True, sys.maxsize
    offset = len(dash[1]) if (dash := re.search(r"(?m)^( *)-\s", text)) else 2
    editor.indent(offset=offset, sequence=offset + 2)
    # ruamel.yaml would put new entries below a closing comment, and loses a comment above a `---`.
    head, body, foot = _PARTS.findall(text.rstrip(" ").removesuffix("\n") + "\n" if text else "")[0]
    data = editor.load(body) or CommentedMap()
    if "schema" not in data:
        data.insert(0, "schema", "1")
    data["schema"] = str(_schema(data, add))
    if not (isinstance(entries := data.get("known"), CommentedSeq) and entries):
        entries = data["known"] = CommentedSeq()
    for index in sorted(drop, reverse=True):
        del entries[index]
    for entry in add:
        entry["faults"] = ", ".join(entry["faults"])
        entries.append(editor.load(yaml.safe_dump(entry, sort_keys=False, allow_unicode=True)))
    editor.dump(data, edited := io.StringIO())
    return f"{head}{_with_comments(body, edited.getvalue())}{foot}"


def _with_comments(old: str, new: str) -> str:
    """ruamel.yaml hangs a comment on the value above it, so it goes when that value goes."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    # A new number does not make another line of `schema:`.
    keys = [[re.sub(r"(?<=^schema:).*", "", line) for line in side] for side in (before, after)]
    lost = Counter(map(str.strip, before)) - Counter(map(str.strip, after))
    lines = []
    for change, a, b, c, d in difflib.SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_opcodes():
        lines += after[c:d]
        if change != "equal":
            lines += [line for line in before[a:b] if line.strip()[:1] in ("#", "") and lost[line.strip()]]
    return "".join(lines)
