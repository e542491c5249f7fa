"""Changes a known-failures file in place. What the user wrote stays as it is, comments included."""

import codecs
import contextlib
import fcntl
import json
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from killpoint.base import documents
from killpoint.base.errors import UsageError
from killpoint.results import known
from killpoint.results.known import Known

_HEADER = "# Findings that killpoint accepts, each with its reason.\n"
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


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
    except (yaml.YAMLError, UsageError, LookupError, ValueError):  # a layout that was not foreseen
        is_right = False
    if not is_right:
        raise UsageError(
            f"{path} is left as it was: killpoint cannot edit it without changing its other entries. "
            "Write it as a plain list with no YAML anchors, or edit it by hand."
        )
    _replace(path, text.replace("\n", newline))


def _replace(path: Path, text: str) -> None:
    target = path.resolve()
    draft = target.with_name(f".{target.name}.part")
    try:
        start = target.read_bytes()[:3] if target.exists() else b""
        mark = next(filter(start.startswith, _MARKS), b"")
        with draft.open("wb") as file:
            file.write(mark + text.encode(_MARKS.get(mark, "utf-8")))
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


def _json(text: str, add: list[dict[str, Any]], drop: Collection[int]) -> str | None:
    try:
        data = json.loads(text, parse_float=str)  # version 1.10 is not 1.1
    except ValueError:
        return None
    kept = [entry for index, entry in enumerate((data or {}).get("known") or ()) if index not in drop]
    return json.dumps({"schema": 1, "known": kept + add}, indent=2, ensure_ascii=False) + "\n"


def _yaml(text: str, add: list[dict[str, Any]], drop: Collection[int]) -> str:
    text = _with_keys(text if text.endswith("\n") or not text else text + "\n")
    for index in sorted(drop, reverse=True):
        text = _without(text, index)
    return _with(text, add) if add else text


def _root(text: str) -> Any:
    return next((n for n in yaml.compose_all(text, yaml.SafeLoader) if isinstance(n, yaml.MappingNode)), None)


def _key(text: str, name: str) -> Any:
    """The nodes of a top-level key and of its value."""
    return next((pair for pair in _root(text).value if pair[0].value == name), None)


def _with_keys(text: str) -> str:
    if (root := _root(text)) is None:
        return text + "schema: 1\nknown:\n"
    if not _key(text, "known"):
        at = root.start_mark.index + 1 if root.flow_style else _line_end(text, _end(root))
        line = "known: [], " if root.flow_style else " " * root.start_mark.column + "known:\n"
        text = text[:at] + line + text[at:]
    if not _key(text, "schema"):
        first = _root(text).value[0][0].start_mark
        line = "schema: 1, " if root.flow_style else "schema: 1\n" + " " * first.column
        text = text[: first.index] + line + text[first.index :]
    elif not (value := _key(text, "schema")[1]).value:
        text = f"{text[: value.start_mark.index]} 1{text[value.end_mark.index :]}"
    return text


def _end(node: Any) -> int:
    """Where a node's own text ends. A block's end mark lies past the comments that follow it."""
    if isinstance(node, yaml.ScalarNode) or node.flow_style:
        return int(node.end_mark.index)
    return _end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])


def _line_end(text: str, at: int) -> int:
    return text.index("\n", len(text[:at].rstrip())) + 1


def _without(text: str, index: int) -> str:
    entries = _key(text, "known")[1]
    start, end = entries.value[index].start_mark.index, _end(entries.value[index])
    if entries.flow_style:
        return text[:start] + re.sub(r"\A\s*, *", "", text[end:])
    dash = list(re.finditer(r"(?m)^ *-\s", text[:start]))[-1]
    return text[: dash.start()] + text[_line_end(text, end) :]


def _with(text: str, add: list[dict[str, Any]]) -> str:
    key, entries = _key(text, "known")
    start, end = entries.start_mark.index, _end(entries)
    is_list = isinstance(entries, yaml.SequenceNode)
    if _root(text).flow_style or (is_list and entries.flow_style and entries.value):
        items = ", ".join(json.dumps(entry, ensure_ascii=False) for entry in add)
        if not (is_list and entries.value):
            return f"{text[:start]} [{items}]{text[end:]}"
        return f"{text[: _end(entries.value[-1])]}, {items}{text[_end(entries.value[-1]) :]}"
    if is_list and entries.value:
        indent, at = entries.start_mark.column, _line_end(text, end)
    else:  # `[]`, `null` or nothing
        comments = "".join(f"  {comment}\n" for comment in re.findall("#.*", text[start:end]))
        text = text[:start].rstrip(" ") + text[end:]
        indent, at = key.start_mark.column + 2, _line_end(text, key.end_mark.index)
        text = text[:at] + comments + text[at:]
    for entry in add:
        if "found-by" in entry:
            entry["found-by"] = ", ".join(entry["found-by"])
    block = yaml.safe_dump(add, sort_keys=False, allow_unicode=True, width=100)
    return text[:at] + re.sub(r"(?m)^(?=.)", " " * indent, block) + text[at:]
