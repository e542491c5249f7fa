"""The definitions in the files and folders that `--crd` names."""

import functools
from pathlib import Path

from killpoint.base import documents
from killpoint.base.errors import UsageError
from killpoint.base.progress import step
from killpoint.kube.objects import Object

_KIND = "CustomResourceDefinition"


def read(path: Path) -> list[Object]:
    files = [path]
    if path.is_dir():
        files = sorted(f for f in path.rglob("*") if f.suffix in (".yaml", ".yml", ".json"))
    texts = {file: documents.read_text(file) for file in files}
    with step(f"Reading the definitions in {path.name}"):
        found = [crd for f, text in texts.items() if f == path or _KIND in text for crd in _parsed(f, text)]
    if not found:
        raise UsageError(f"{path}: holds no {_KIND}")
    return found


@functools.lru_cache(maxsize=256)
def _parsed(file: Path, text: str) -> list[Object]:
    """An operator's can be megabytes, and each of its jobs names them."""
    return [obj for obj in documents.manifests(file, text) if obj["kind"] == _KIND]
