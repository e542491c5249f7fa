"""The objects in a manifest, as kubectl reads them."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from killpoint.base import documents
from killpoint.base.documents import Document
from killpoint.base.errors import UsageError
from killpoint.install import kubectl
from killpoint.kube.objects import Object
from killpoint.model import withholding
from killpoint.model.job import BLANKS, fill

# An empty patch is the one command that needs no cluster and leaves each object as it is.
_TO_JSON = ("patch", "--local", "--filename=-", "--type=json", "--patch=[]", "--output=json")
# While kubectl reads, a plain word holds each blank's place. It is text with or without quotes.
_PLACEHOLDERS = {name: f"killpoint0{name}0blank" for name in BLANKS}
# kubectl's messages quote the document, so only these are passed on.
_PROBLEMS = {
    r"^error: unable to decode \S+ Object 'Kind' is missing": "the object has no kind",
    r"into Go struct field \w*\.([\w.]+) of type string$": r"\1: expected text. Put quotes around the value",
    r"into Go struct field \w*\.([\w.]+) of type \S+$": r"\1: the value has the wrong type",
    r"into Go value of type \S+( \{\})?$": "an item is not a Kubernetes object",
    r"invalid map key|unsupported map key": documents.KEY_IS_NOT_TEXT,
    r"unknown anchor": "a YAML alias has no anchor. Put quotes around a value that starts with *",
    r"is not a list": "a List holds another List",
    r"": "kubectl cannot read this document. `kubectl apply --dry-run=client` on the file says why.",
}

_read: dict[str, str] = {}  # a manifest's objects as JSON, by its text. Every trial asks for them


def read(path: Path, blanks: Mapping[str, str], overrides: Mapping[str, Path] = {}) -> list[Object]:
    """With its blanks, such as {namespace}, filled in. The caller may change what it gets."""
    text = fill(documents.read_text(path), _PLACEHOLDERS)
    if text not in _read:
        _read[text] = json.dumps(parse(text, path, overrides))
    filled = _read[text]
    for name, placeholder in _PLACEHOLDERS.items():
        filled = filled.replace(placeholder, json.dumps(blanks.get(name, f"{{{name}}}"))[1:-1])
    return list(json.loads(filled))


def parse(text: str, source: Path | str, overrides: Mapping[str, Path] = {}) -> list[Object]:
    """`source` names the text in errors. `overrides` are the programs of `--program`."""
    if found := objects(documents.split(text, source), overrides):
        return found
    raise UsageError(f"{source}: holds no Kubernetes object")


def objects(parts: Sequence[Document], overrides: Mapping[str, Path] = {}) -> list[Object]:
    """Those of any number of documents, in one call of kubectl."""
    if not parts:
        return []
    done = kubectl.run(*_TO_JSON, stdin="".join(map(_for_kubectl, parts)), overrides=overrides)
    if done.returncode and not done.stderr.startswith("error: no objects passed"):
        matches = ((re.search(pattern, done.stderr, re.M), text) for pattern, text in _PROBLEMS.items())
        problem = next(match.expand(text) for match, text in matches if match)
    else:
        found: list[Object] = json.loads("[" + done.stdout.replace("\n}\n{", "\n},{") + "]")
        for obj in found:
            withholding.learn_manifest(obj)
        if not (problem := _incomplete(found)):
            return found
    if len(parts) == 1:
        raise UsageError(f"{parts[0].where}: {problem}")
    half = len(parts) // 2  # kubectl does not say which document it means
    return objects(parts[:half], overrides) + objects(parts[half:], overrides)


def _for_kubectl(part: Document) -> str:
    head = ""
    if isinstance(part.start, yaml.SequenceStartEvent):  # kubectl takes several objects only as a List
        head = "kind: List\nitems:" + (" " if part.start.flow_style else "\n")
    elif not isinstance(part.start, yaml.MappingStartEvent):
        raise UsageError(f"{part.where}: this is not a Kubernetes object")
    return "---\n" + head + part.text.removesuffix("\n") + "\n"


def _incomplete(found: Sequence[Object]) -> str:
    for number, obj in enumerate(found, 1):
        which = f"item {number}" if len(found) > 1 else "the object"
        metadata = obj.get("metadata") or {}
        if not obj.get("apiVersion"):
            return f"{which} has no apiVersion"
        if not (metadata.get("name") or metadata.get("generateName")):
            return f"{which} has no metadata.name"
    return ""
