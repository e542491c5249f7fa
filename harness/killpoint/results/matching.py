"""Knowing an object again in a later run.

An alias holds within one sweep. In the next, `#2` can be another object, a random name can happen to look
like a word, and an object that only a fault brings about can borrow the alias of one that was never made.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from killpoint.checks.base import Violation
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import naming
from killpoint.model.history import History
from killpoint.results import migration

_SEPARATOR = re.compile(r"([-.:/])")


@dataclass(frozen=True)
class Twin:
    alias: str
    name: str  # as an alias is written, with its random parts still there
    untested: bool = False  # no other trial shows which parts those are

    def fits(self, pattern: str) -> bool:
        """`*` stands for a part that looks random, or that the clean trial had otherwise."""
        if "#" in pattern:
            return pattern == self.alias
        wanted, parts, clean = (_SEPARATOR.split(n) for n in (pattern, self.name, naming.base(self.alias)))
        return len(wanted) == len(parts) and all(
            want == part or (want == "*" and (self.untested or [part] != clean[index : index + 1]))
            for index, (want, part) in enumerate(zip(wanted, parts, strict=True))
        )


def _twin(history: History, obj: Object, made: Collection[str]) -> Twin:
    prefix = obj["metadata"].get("generateName")
    name = f"{prefix}*" if prefix else objects.name(obj)
    untested = not history.plan and objects.uid(obj) in made
    return Twin(history.alias(obj), f"{obj['kind']}/{name.replace(history.namespace, '{id}')}", untested)


class Twins:
    """The objects of one history, and those that its violations are about."""

    def __init__(self, history: History, violations: Sequence[Violation]) -> None:
        made = history.made()
        # In the order of the subject's writes: watches of different kinds keep none.
        order = {uid: index for index, uid in enumerate(made)}
        lives = sorted(history.lives().items(), key=lambda item: order.get(item[0], len(order)))
        self._violations = violations
        self._named: dict[tuple[str, str], Twin] = {}
        self._born_ownerless: list[Twin] = []
        for uid, (first, *_) in lives:
            twin = _twin(history, first.object, made)
            self._named[twin.alias, objects.name(first.object)] = twin
            if uid in made and uid not in history.roots and not objects.owners(first.object):
                self._born_ownerless.append(twin)

    def of(self, violation: Violation) -> Twin:
        stand_in = Twin(violation.alias, naming.base(violation.alias), untested=True)  # a check named it
        return self._named.get((violation.alias, violation.name), stand_in)

    def rank(self, violation: Violation, pattern: str, others: Collection[str] = ()) -> int | None:
        """Of the objects that fit a pattern and share the cause, which one this is, from 1.

        Those that `others` spell out are left to them.
        """
        twin = self.of(violation)
        if not twin.fits(pattern):
            return None
        # Two objects that are each ownerless for a while need not leak in the same trial.
        peers = [*self._born_ownerless] if violation.cause == "no-owner" else []
        peers += [self.of(other) for other in self._violations if other.cause == violation.cause]
        peers = [p for p in peers if p.fits(pattern) and (p == twin or p.name not in others)]
        peers.sort(key=lambda peer: naming.base(peer.alias) != pattern)
        return list(dict.fromkeys(peer.alias for peer in peers)).index(twin.alias) + 1


def names(history: History) -> set[tuple[str, str]]:
    """Each alias, with each name under which the subject tried to write it."""
    return {
        (request.alias, f"{request.kind}/{request.name.replace(history.namespace, '{id}')}")
        for request in history.requests
        if request.alias and request.name
    }


def pattern(twin: Twin, had: Sequence[str]) -> str:
    """What stays of an object's name, given the names that its alias had in all trials of a run."""
    parts = _SEPARATOR.split(migration.guessed_alias(twin.name))
    alike = [split for split in map(_SEPARATOR.split, had) if len(split) == len(parts)]
    for index in range(2, len(parts), 2):
        hardly_repeats = len({split[index] for split in alike}) > max(1, 0.75 * len(alike))
        if hardly_repeats and "*" not in parts[index]:
            parts[index] = "*"
    return "".join(parts)


def resembles(pattern: str, violation: Violation) -> bool:
    """Whether a violation could fit, as far as a report alone shows."""
    shape = re.escape(naming.base(pattern)).replace(r"\*", "[^-.:]+").replace(r"\{id\}", ".+")
    both = (naming.base(violation.alias), f"{violation.kind}/{violation.name}")
    return any(re.fullmatch(shape, name) for name in both)
