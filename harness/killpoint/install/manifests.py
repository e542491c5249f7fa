"""The objects in a user's manifest."""

from collections.abc import Mapping
from pathlib import Path

from killpoint.base import documents
from killpoint.kube.objects import Object
from killpoint.model.job import fill


def read(path: Path, blanks: Mapping[str, str]) -> list[Object]:
    """With its blanks, such as {namespace}, filled in. The caller may change what it gets."""
    return documents.manifests(path, fill(documents.read_text(path), blanks))


def read_file(path: Path) -> list[Object]:
    """With no blanks filled in."""
    return parse(documents.read_text(path), path)


def parse(text: str, source: Path | str) -> list[Object]:
    """`source` names the text in errors."""
    return documents.manifests(Path(source), text)
