"""The definitions in the files and folders that `--crd` names."""

from collections.abc import Mapping
from pathlib import Path

from killpoint.base import documents
from killpoint.base.errors import UsageError
from killpoint.base.progress import step
from killpoint.install import kustomize, manifests
from killpoint.kube.objects import Object

_KIND = "CustomResourceDefinition"

# By the path and the texts read. An operator's can be megabytes, and each of its jobs names them.
_read: dict[tuple[object, ...], list[Object]] = {}


def read(path: Path, overrides: Mapping[str, Path] = {}) -> list[Object]:
    """A folder with a kustomization means what it builds. Any other is searched, with its subfolders."""
    builds = kustomize.kustomization(path)
    texts = kustomize.sources(path) if builds else _texts(path)
    if (key := (path, *texts.items())) not in _read:
        with step(f"Reading the definitions in {path.name}"):
            if builds:
                texts = {path: kustomize.build(path, overrides)}
            parts = [part for file, text in texts.items() for part in documents.split(text, file)]
            _read[key] = _definitions(manifests.objects(parts, overrides))
    if not _read[key]:
        raise UsageError(f"{path}: holds no {_KIND}")
    return _read[key]


def _texts(path: Path) -> dict[Path, str]:
    if not path.is_dir():
        return {path: documents.read_text(path)}
    files = (f for f in sorted(path.rglob("*")) if f.suffix in (".yaml", ".yml", ".json") and not f.is_dir())
    texts = {f: documents.read_text(f) for f in files if f.stem not in ("kustomization", "kustomizeconfig")}
    return {file: text for file, text in texts.items() if _KIND in text}


def _definitions(found: list[Object]) -> list[Object]:
    """Without the patches, which repeat a definition's name but not its `spec.names`."""
    crds = [obj for obj in found if obj["kind"] == _KIND]
    whole = [crd for crd in crds if isinstance(crd.get("spec"), dict) and "names" in crd["spec"]]
    names = {crd["metadata"].get("name") for crd in whole}
    return whole + [crd for crd in crds if crd["metadata"].get("name") not in names]
