"""What a folder with a kustomization builds, from local files only."""

import re
from collections.abc import Mapping
from pathlib import Path

from killpoint.base import documents
from killpoint.base.errors import UsageError
from killpoint.install import kubectl

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_BASES = ("resources", "bases", "components")


def kustomization(folder: Path) -> Path | None:
    return next((folder / name for name in _NAMES if (folder / name).is_file()), None)


def sources(folder: Path) -> dict[Path, str]:
    """The text of each kustomization and of each file that one lists."""
    texts: dict[Path, str] = {}
    pending = [folder]
    for path in pending:
        file = kustomization(path) if path.is_dir() else path
        if file and file.resolve() not in texts:
            texts[file.resolve()] = documents.read_text(file)
            if file != path:
                pending += _listed(file)
    return texts


def _listed(file: Path) -> list[Path]:
    found = []
    for key, entries in documents.mapping(file).items():
        for number, entry in enumerate(entries if isinstance(entries, list) else (), 1):
            name = str(entry.get("path") if isinstance(entry, dict) else entry)
            if "\n" not in name and len(name) < 256 and (file.parent / name).exists():  # not an inline patch
                found.append(file.parent / name)
            elif key in _BASES or re.match("https?://", name):
                raise UsageError(
                    f"{file}: entry {number} of `{key}` is not a file or folder on this machine, "
                    "and killpoint downloads none"
                )
    return found


def build(folder: Path, overrides: Mapping[str, Path] = {}) -> str:
    for file, text in sources(folder).items():
        documents.split(text, file)  # for the limits, and for errors with a line
    done = kubectl.run("kustomize", str(folder.absolute()), overrides=overrides)
    if done.returncode:
        raise UsageError(f"{folder}: its kustomization does not build. `kubectl kustomize` on it says why.")
    return done.stdout
