"""Reading the YAML and JSON files that users write, with errors that name the file and the line."""

import difflib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError, model_validator

from killpoint.base import limits
from killpoint.base.errors import UsageError

Object = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)

# Where pydantic's wording speaks of Python.
_PROBLEMS = {
    "model_type": "expected keys with values",
    "dict_type": "expected keys with values",
    "list_type": "expected a list",
    "string_type": "expected text. Put quotes around it",
    "path_type": "expected the name of a file",
    "too_short": "it is empty",
    "string_too_short": "it is empty",
    "float_parsing": "expected a number, such as 5 or 0.5",
}


class Entry(BaseModel):
    """A mapping in a user's file. A key with no value counts as absent, unless it is misspelt."""

    @model_validator(mode="before")
    @classmethod
    def _without_empty(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = _keys(cls, ())
        return {key: value for key, value in data.items() if value is not None or key not in keys}


class Mistake(ValueError):
    """Lets a model's validator point at a key further in, so that the message has that key's line."""

    def __init__(self, problem: str, *place: str | int) -> None:
        super().__init__(problem)
        self.place = place


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """As Kubernetes reads YAML: dates, 12:30 and a lone `=` stay text."""


def _number(loader: Any, node: yaml.ScalarNode) -> Any:
    try:
        return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](loader, node)
    except (ValueError, IndexError):
        return node.value


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _number)


def suggest(word: str, known: Iterable[str]) -> str:
    known = list(known)
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."


def read_text(path: Path, mib: int = limits.INPUT_MIB) -> str:
    try:
        raw = limits.read(path, mib)
        return raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: byte {error.start} is not UTF-8. Save the file as UTF-8.") from error


def _syntax_error(path: Path, text: str, error: yaml.YAMLError) -> UsageError:
    if not (isinstance(error, yaml.MarkedYAMLError) and error.problem_mark):
        return UsageError(f"{path}: not valid YAML: {str(error).splitlines()[0]}")
    number = error.problem_mark.line
    line = "".join(text.splitlines()[number : number + 1])
    advice = ""
    if re.match(r" *\t", line):
        advice = " Indent with spaces, not tabs."
    elif line.startswith("```"):
        advice = " Remove the Markdown fence."
    elif "nesting depth" in str(error.problem):  # some versions of libyaml get there first
        return UsageError(f"{path}:{number + 1}: {limits.TOO_DEEP}")
    elif "\xa0" in text:
        first = text[: text.index("\xa0")].count("\n") + 1
        advice = f" Line {first} has a no-break space: type a plain one."
    elif "unhashable" in str(error.problem) or re.search(r"\{\w+\}", line):
        advice = ' Put quotes around a value such as "{id}-driver".'
    return UsageError(f"{path}:{number + 1}: not valid YAML: {error.problem}.{advice}")


def _at(path: Path, node: yaml.Node) -> str:
    return f"{path}:{node.start_mark.line + 1}"


def _documents(path: Path, text: str) -> list[yaml.Node]:
    try:
        if excess := limits.excess(yaml.parse(text, _Loader)):
            raise UsageError(f"{path}:{excess[0]}: {excess[1]}")
        nodes = [node for node in yaml.compose_all(text, _Loader) if not node.tag.endswith(":null")]
    except yaml.YAMLError as error:
        raise _syntax_error(path, text, error) from error
    for node in nodes:
        _vet(node, path, ())
    return nodes


def _vet(node: yaml.Node, path: Path, parents: tuple[yaml.Node, ...]) -> None:
    """Refuse what YAML lets through: a forgotten `---` or `-` would silently lose a whole entry."""
    if node in parents:
        raise UsageError(f"{_at(path, node)}: a YAML alias contains itself")
    children = node.value if isinstance(node, yaml.SequenceNode) else []
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise UsageError(
                    f"{_at(path, key)}: a key must be text. A blank has one pair of braces, as in {{id}}."
                )
            if key.value in seen and key.value != "<<":
                raise UsageError(f"{_at(path, key)}: the key {key.value!r} appears twice")
            seen.add(key.value)
            children.append(value)
    for child in children:
        _vet(child, path, (*parents, node))


def _items(path: Path, text: str) -> list[yaml.Node]:
    """What a file holds, out of any number of documents, sequences and Lists."""
    pending = _documents(path, text)[::-1]
    found = []
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.MappingNode):
            fields = {key.value: value for key, value in node.value}
            if "items" in fields and "kind" in fields and str(fields["kind"].value).endswith("List"):
                _require_schema(node, path)
                node = fields["items"]
        if isinstance(node, yaml.SequenceNode):
            pending += node.value[::-1]
        elif not _is_null(node):
            found.append(node)
    return found


def manifests(path: Path, text: str | None = None) -> list[Object]:
    """The objects of a file. `text` replaces its content."""
    text = read_text(path) if text is None else text
    try:
        found = [_checked(_Loader("").construct_document(n), _at(path, n)) for n in _items(path, text)]
    except yaml.YAMLError as error:
        raise _syntax_error(path, text, error) from error
    if not found:
        raise UsageError(f"{path}: holds no Kubernetes object")
    return found


def _checked(document: Any, where: str) -> Object:
    if not isinstance(document, dict):
        raise UsageError(f"{where}: this is not a Kubernetes object")
    metadata = document["metadata"] if isinstance(document.get("metadata"), dict) else {}
    for key, value in (
        ("apiVersion", document.get("apiVersion")),
        ("kind", document.get("kind")),
        ("metadata.name", metadata.get("name") or metadata.get("generateName")),
    ):
        if not value:
            raise UsageError(f"{where}: the object has no {key}")
        if not isinstance(value, str):
            raise UsageError(f"{where}: the object's {key} is not text. Put quotes around it.")
    return document


def load(path: Path, model: type[Model], text: str | None = None) -> Model:
    """A file of one document as a model. `text` replaces its content."""
    nodes = _documents(path, read_text(path) if text is None else text)
    if not nodes and not any(field.is_required() for field in model.model_fields.values()):
        return model()
    if len(nodes) != 1:
        raise _shapeless(_at(path, nodes[1]) if nodes else path, "one", model)
    return _model(nodes[0], path, model)


def load_all(path: Path, model: type[Model]) -> list[tuple[str, Model]]:
    """Each document or item of a List as a model, with the file and the line at which it starts."""
    if nodes := _items(path, read_text(path)):
        return [(_at(path, node), _model(node, path, model)) for node in nodes]
    raise _shapeless(path, "a", model)


def _shapeless(where: Path | str, count: str, model: type[BaseModel]) -> UsageError:
    keys = ", ".join(_keys(model, ()))
    return UsageError(f"{where}: expected {count} YAML or JSON document with the keys {keys}")


def _require_schema(node: yaml.MappingNode, path: Path) -> None:
    for key, value in node.value:
        if key.value == "schema" and not _is_null(value) and value.value != "1":
            raise UsageError(
                f"{_at(path, key)}: its `schema` is not 1, the only one this killpoint reads. "
                "Upgrade killpoint."
            )


def _model(node: yaml.Node, path: Path, model: type[Model]) -> Model:
    """Scalars reach the model as text, so that version 1.10 is not 1.1."""
    if not isinstance(node, yaml.MappingNode) or not isinstance(data := _plain(node, path), dict):
        raise _shapeless(_at(path, node), "a", model)
    _require_schema(node, path)
    data.pop("schema", None)
    try:
        return model.model_validate(data, context=path)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the better thing to report.
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        place = (*first["loc"], *getattr(first.get("ctx", {}).get("error"), "place", ()))
        key = next((part for part in reversed(place) if isinstance(part, str)), "")
        if first["type"] == "extra_forbidden":
            problem = f"unknown key {key!r}. {suggest(key, _keys(model, place[:-1]))}"
        elif first["type"] == "missing":
            problem = f"the key {key!r} is missing"
        else:
            problem = _PROBLEMS.get(first["type"], first["msg"].removeprefix("Value error, "))
            problem = f"{key}: {problem}".removeprefix(": ")
        raise UsageError(f"{path}:{_line(node, place)}: {problem}") from error


def _plain(node: yaml.Node, path: Path) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [item.value or None if _is_null(item) else _plain(item, path) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return None if _is_null(node) else node.value
    if node.flow_style and len(node.value) == 1:
        # YAML takes an unquoted {namespace} for a mapping, which nobody means.
        key, value = node.value[0]
        if value.value == "" and node.end_mark.column - node.start_mark.column == len(key.value) + 2:
            return f"{{{key.value}}}"
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, value in node.value:
        if key.tag.endswith(":merge"):
            sources = _plain(value, path)
            for source in sources if isinstance(sources, list) else [sources]:
                if not isinstance(source, dict):
                    raise UsageError(f"{_at(path, key)}: `<<` takes a mapping")
                merged = source | merged
        else:
            own[key.value] = _plain(value, path)
    return merged | own


def _is_null(node: yaml.Node) -> bool:
    return node.tag.endswith(":null")


def _line(node: yaml.Node, place: Sequence[str | int]) -> int:
    mark = node.start_mark
    for part in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            mark = node.start_mark
        elif isinstance(node, yaml.MappingNode):
            for index, (key, value) in enumerate(node.value):
                if part in (key.value, index):  # a list may be written as a mapping by name
                    node, mark = value, key.start_mark
    return int(mark.line) + 1


def _keys(model: type[BaseModel], place: Sequence[str | int]) -> list[str]:
    for part in (part for part in place if isinstance(part, str)):
        annotation = model.model_fields[part].annotation
        model = next(
            t for t in (*get_args(annotation), annotation) if isinstance(t, type) and issubclass(t, BaseModel)
        )
    return [field.alias or name for name, field in model.model_fields.items()]


def mapping(path: Path) -> Object:
    """A file that is another program's to understand, such as a scheduler's configuration."""
    text = read_text(path)
    nodes = _documents(path, text)
    if len(nodes) != 1 or not isinstance(nodes[0], yaml.MappingNode):
        raise UsageError(f"{path}: expected one YAML or JSON document of keys with values")
    try:
        return dict(_Loader("").construct_document(nodes[0]))
    except yaml.YAMLError as error:
        raise _syntax_error(path, text, error) from error
