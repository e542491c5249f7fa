"""Finding what a package's files define, so that a new one needs no entry in a list."""

import importlib
import pkgutil
from collections.abc import Iterator


def definitions(package: str) -> Iterator[object]:
    for found in pkgutil.iter_modules(importlib.import_module(package).__path__):
        yield from vars(importlib.import_module(f"{package}.{found.name}")).values()
