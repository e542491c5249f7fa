"""How much an input file may hold and a subject may write, so that a wrong one is refused at once."""

from collections.abc import Iterable
from pathlib import Path

import yaml

from killpoint.base.errors import UsageError

INPUT_MIB = 16
STORED_MIB = 512  # a report or a history
ALIAS_VALUES = 100_000
DEPTH = 100
WRITES = 3000  # in one trial
TOO_DEEP = f"it is nested more than {DEPTH} levels deep, the limit"
_VALUE_LENGTH = 100  # a longer text counts as several values


def read(path: Path, mib: int) -> bytes:
    with path.open("rb") as file:
        # A pipe or a device has no size to ask for.
        if path.stat().st_size <= mib << 20 and len(raw := file.read((mib << 20) + 1)) <= mib << 20:
            return raw
    raise UsageError(f"{path}: it is larger than {mib} MiB, the limit for such a file")


def excess(events: Iterable[yaml.Event]) -> tuple[int, str] | None:
    """The line at which YAML passes a limit, and which. Building it first could take hours, or the stack."""
    sizes: dict[str | None, tuple[int, int]] = {}  # by anchor: values, and levels
    opened: list[tuple[str | None, int]] = []
    deepest = [0]  # within each open collection
    total = expanded = 0
    for event in events:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = (1 + len(event.value) // _VALUE_LENGTH, 0)
            total += sizes[event.anchor][0]
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes and event.anchor in dict(opened):
                return line, "a YAML alias contains itself"
            values, levels = sizes.get(event.anchor, (1, 0))
            total, expanded = total + values, expanded + values
            deepest[-1] = max(deepest[-1], len(opened) + levels)
        elif isinstance(event, yaml.CollectionStartEvent):
            sizes.pop(event.anchor, None)  # an anchor's name may be used again
            opened.append((event.anchor, total))
            deepest.append(len(opened))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), reached = opened.pop(), deepest.pop()
            sizes[anchor] = (total - before, reached - len(opened))
            deepest[-1] = max(deepest[-1], reached)
        if expanded > ALIAS_VALUES:
            return line, f"its YAML aliases expand to more than {ALIAS_VALUES:,} values, the limit"
        if deepest[-1] > DEPTH:
            return line, TOO_DEEP
    return None
