"""Reading the YAML and JSON files that users write, with errors that name the file and the line."""

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from killpoint.errors import UsageError
from killpoint.objects import Object

Model = TypeVar("Model", bound=BaseModel)


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """As Kubernetes reads YAML: dates and a lone `=` stay text."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)


def suggest(word: str, known: Iterable[str]) -> str:
    known = list(known)
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."


def read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
        return raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: byte {error.start} is not UTF-8. Save the file as UTF-8.") from error


def _syntax_error(path: Path, error: yaml.YAMLError) -> UsageError:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        advice = ' Put quotes around a value such as "{id}".' if "unhashable" in str(error.problem) else ""
        return UsageError(f"{path}:{error.problem_mark.line + 1}: not valid YAML: {error.problem}.{advice}")
    return UsageError(f"{path}: not valid YAML: {str(error).splitlines()[0]}")


def manifests(path: Path, text: str | None = None) -> list[Object]:
    """The objects of a file, out of any number of documents and Lists. `text` replaces its content."""
    try:
        pending = list(yaml.load_all(read_text(path) if text is None else text, _Loader))
    except yaml.YAMLError as error:
        raise _syntax_error(path, error) from error
    found: list[Object] = []
    while pending:
        document = pending.pop(0)
        if isinstance(document, dict) and str(document.get("kind")).endswith("List") and "items" in document:
            document = document["items"]
        if isinstance(document, list):
            pending[:0] = document
        elif document is not None:
            found.append(_checked(document, f"{path}: object {len(found) + 1}"))
    if not found:
        raise UsageError(f"{path}: holds no Kubernetes object")
    return found


def _checked(document: Any, where: str) -> Object:
    if not isinstance(document, dict):
        raise UsageError(f"{where} is not a Kubernetes object")
    for key in ("apiVersion", "kind"):
        if not isinstance(document.get(key), str):
            raise UsageError(f"{where} has no {key}")
    metadata = document.get("metadata")
    if not isinstance(metadata, dict) or not (metadata.get("name") or metadata.get("generateName")):
        raise UsageError(f"{where} has no metadata.name")
    return document


def load(path: Path, model: type[Model]) -> Model:
    """A file of one document as a model. Scalars reach it as text, so that version 1.10 is not 1.1."""
    try:
        nodes = [node for node in yaml.compose_all(read_text(path), _Loader) if node.value != ""]
    except yaml.YAMLError as error:
        raise _syntax_error(path, error) from error
    if len(nodes) != 1 or not isinstance(nodes[0], yaml.MappingNode):
        keys = ", ".join(_keys(model, ()))
        raise UsageError(f"{path}: expected one YAML or JSON document with the keys {keys}")
    try:
        data = _plain(nodes[0], path)
    except RecursionError:
        raise UsageError(f"{path}: a YAML alias contains itself") from None
    if str(data.pop("schema", "1")) != "1":
        raise UsageError(
            f"{path}: its `schema` is not 1, the only one this killpoint reads. Upgrade killpoint."
        )
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the better thing to report.
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        place = first["loc"]
        key = next((part for part in reversed(place) if isinstance(part, str)), "")
        if first["type"] == "extra_forbidden":
            problem = f"unknown key {key!r}. {suggest(key, _keys(model, place[:-1]))}"
        elif first["type"] == "missing":
            problem = f"the key {key!r} is missing"
        else:
            problem = f"{key}: {first['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        raise UsageError(f"{path}:{_line(nodes[0], place)}: {problem}") from error


def _plain(node: yaml.Node, path: Path) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, path) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return None if node.tag.endswith(":null") else node.value
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, value in node.value:
        where = f"{path}:{key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise UsageError(f'{where}: a key must be text. Put quotes around a value such as "{{id}}".')
        if key.value in own:
            raise UsageError(f"{where}: the key {key.value!r} appears twice")
        if key.tag.endswith(":merge"):
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if not isinstance(source, yaml.MappingNode):
                    raise UsageError(f"{where}: `<<` takes a mapping")
                merged = _plain(source, path) | merged
        else:
            own[key.value] = _plain(value, path)
    return {key: value for key, value in (merged | own).items() if value is not None}


def _line(node: yaml.Node, place: Sequence[str | int]) -> int:
    mark = node.start_mark
    for part in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            mark = node.start_mark
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == part:
                    node, mark = value, key.start_mark
    return int(mark.line) + 1


def _keys(model: type[BaseModel], place: Sequence[str | int]) -> list[str]:
    for part in (part for part in place if isinstance(part, str)):
        annotation = model.model_fields[part].annotation
        model = next(
            t for t in (*get_args(annotation), annotation) if isinstance(t, type) and issubclass(t, BaseModel)
        )
    return [field.alias or name for name, field in model.model_fields.items()]
