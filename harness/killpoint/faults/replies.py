"""Faults that change what the subject is told."""

import math
import random
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self

from killpoint.faults.base import Fault, Stage
from killpoint.objects import Object

_ERRORS = {str(status.value) for status in HTTPStatus if status >= 400}


@dataclass(frozen=True)
class Reject(Fault):
    """The write is refused and not stored: once, or whenever it is tried within `seconds`."""

    kind = "reject"
    usage = "=CODE[:SECONDS]"

    code: int
    seconds: float = 0

    @classmethod
    def parse(cls, argument: str) -> Self:
        code, lasting, seconds = argument.partition(":")
        if code not in _ERRORS:
            raise ValueError("CODE is an HTTP error status, such as 403 or 500")
        try:
            duration = float(seconds) if lasting else 0
        except ValueError:
            duration = math.nan
        if lasting and not 0 < duration < math.inf:
            raise ValueError("SECONDS is a number above 0")
        return cls(int(code), duration)

    @property
    def argument(self) -> str:
        return f"{self.code}:{self.seconds:g}" if self.seconds else str(self.code)

    def strike(self, stage: Stage) -> int:
        return self.code

    def again(self, seconds: float) -> int | None:
        return self.code if seconds < self.seconds else None


@dataclass(frozen=True)
class LostReply(Fault):
    """The write is stored, and the subject gets a 504."""

    kind = "lost-reply"
    when = "after"

    def strike(self, stage: Stage) -> int:
        return 504


@dataclass(frozen=True)
class Reorder(Fault):
    """Every list that the subject reads comes in another order. It has no step."""

    kind = "reorder"
    usage = "=reverse|shuffle"
    when = "list"

    order: str

    @classmethod
    def parse(cls, argument: str) -> Self:
        if argument not in ("reverse", "shuffle"):
            raise ValueError("the order is reverse or shuffle")
        return cls(argument)

    @property
    def argument(self) -> str:
        return self.order

    def reorder(self, items: list[Object]) -> list[Object]:
        # Seeded, so that a replay meets the same order.
        shuffled = random.Random(0).sample(items, len(items)) if self.order == "shuffle" else items
        return items[::-1] if shuffled == items else shuffled
