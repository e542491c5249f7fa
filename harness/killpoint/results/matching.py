"""Knowing an object again in a later run.

An alias holds within one sweep. In the next, `#2` can be another object, and a date that looked fixed has
moved on.
"""

import re

from killpoint.checks.base import Violation
from killpoint.kube import objects
from killpoint.model import naming
from killpoint.model.history import History
from killpoint.results import migration

# 20261229, 2026-12-29t21, 2134 or 21-34, with the seconds that may follow. Not 8080 or 48213.
_TIME = re.compile(
    r"(\d{6,}|\b([0-2]\d[0-5]\d|20\d\d)(?!\d)|(?<!\d)(\d{4}|\d\d)(?=[-.:](\d\d(?![a-su-z])|\*)))"
    r"([-.:t]?(\d+(?![a-su-y\d])|\*))*z?"
)
_STARS = re.compile(r"\*([-.:]\*)+")


def _timeless(alias: str) -> str:
    """Which parts of a time differ between clean runs depends on when those ran."""
    return _STARS.sub("*", _TIME.sub("*", alias))


class Named:
    """An object's name in one trial, and what is known to be random in it."""

    def __init__(self, alias: str, name: str) -> None:
        self.alias, self.name = alias, name
        self.pattern = naming.base(alias)
        # It may have the alias of a clean run's object whose name it only resembles.
        clean, own = naming.parts(self.pattern), naming.parts(name)
        if clean[1::2] == own[1::2] and "*" not in self.pattern:
            masked = "".join(a if a == b else "*" for a, b in zip(clean, own, strict=True))
            self.pattern = name if masked.endswith("/*") else masked
        elif "*" not in self.pattern:
            self.pattern = name

    def fits(self, pattern: str, *, guess: bool) -> bool:
        """With `guess`, as in schema 1, `*` also stands for a fixed part that looks random."""
        if "#" in pattern:
            return pattern in (self.alias, self.alias.replace("%23", "#"))
        if not guess:
            return _timeless(pattern) in (_timeless(self.pattern), _timeless(self.name))
        wanted = naming.parts(pattern)
        spellings = map(naming.parts, (self.name, self.pattern, migration.guessed_alias(self.name)))
        alike = [parts for parts in spellings if len(parts) == len(wanted)]
        return all(any(parts[place] == part for parts in alike) for place, part in enumerate(wanted))


def named(history: History, violation: Violation) -> Named:
    """A check gives an object that is not there only its alias."""
    if f"{violation.kind}/{violation.name}" == violation.alias:
        return Named(violation.alias, naming.base(violation.alias))
    return Named(violation.alias, naming.plain(violation.kind, violation.name, history.namespace))


def born_ownerless(history: History) -> list[Named]:
    """In the order of the subject's writes."""
    lives = history.lives()
    return [
        Named(request.alias, naming.of_object(lives[uid][0].object, history.namespace))
        for uid, request in history.made().items()
        if uid in lives and uid not in history.roots and not objects.owners(lives[uid][0].object)
    ]
