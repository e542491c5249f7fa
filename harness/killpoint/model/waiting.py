"""When a phase of a trial has ended. It does no I/O, and all its times are seconds of an idle subject."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel

SLACK = 1.2  # a timer is never exact
Outstanding = frozenset[tuple[str, str]]  # what the subject has yet to do, as aliases and causes


class Reason(StrEnum):
    QUIET = "nothing was outstanding, and the subject was quiet"
    NEVER_QUIET = "nothing was outstanding, and the subject kept writing"
    EXITED = "the subject had exited"
    PATIENCE = "--patience ran out"
    WAITED_ELSEWHERE = "another trial had waited --patience for the same in vain"


class Hold(BaseModel):
    """Where one trial has seen a late write, the others wait as long."""

    seconds: float = 0  # from the start of the phase, or from the last start or fault in it
    silence: float = 0  # the longest that came before such a write


def longest(one: Mapping[str, Hold], other: Mapping[str, Hold]) -> dict[str, Hold]:
    """By phase."""
    pairs = {phase: (one.get(phase, Hold()), other.get(phase, Hold())) for phase in (*one, *other)}
    return {
        phase: Hold(seconds=max(a.seconds, b.seconds), silence=max(a.silence, b.silence))
        for phase, (a, b) in pairs.items()
    }


@dataclass(frozen=True)
class Limits:
    settle: float
    patience: float
    silence: float  # that shows a subject to be at rest
    watch: float = 0  # after the subject's last start or fault
    hold: float = 0
    learns_pauses: bool = False  # a subject that has paused for longer than `silence` may do so again


class Waiting:
    """One for each trial. It is told what happens, and asked whether the phase is over."""

    def __init__(self, is_futile: Callable[[Outstanding], bool] = lambda _: False) -> None:
        """`is_futile` says whether another trial has waited for the same in vain."""
        self._is_futile = is_futile
        self._limits = Limits(0, 0, 0)
        self._met: set[Outstanding] = set()
        self.now = self._began = self._restarted = self._changed = self._advanced = 0.0
        self._longest_pause = 0.0

    def begin(self, limits: Limits) -> None:
        self._limits, self._met = limits, set()
        self._began = self._changed = self._advanced = self.now

    def passed(self, seconds: float) -> None:
        self.now += seconds

    def changed(self, *, by_subject: bool = False) -> None:
        """The subject wrote, or one of the job's objects changed."""
        self._longest_pause = max(self._longest_pause, self.silence if by_subject else 0)
        self._changed = self.now

    def restarted(self) -> None:
        """The subject started or met a fault, so it has its full time again."""
        self._restarted = self._changed = self._advanced = self.now

    @property
    def silence(self) -> float:
        return self.now - self._changed

    @property
    def since_restart(self) -> float:
        return self.now - self._restarted

    @property
    def waited(self) -> float:
        """Since the subject last got any further."""
        return self.now - self._advanced

    def reason(self, outstanding: Outstanding, *, is_alive: bool) -> Reason | None:
        """Why the phase has ended, or None while it goes on."""
        limits = self._limits
        if outstanding not in self._met:
            self._advanced = self.now if self._met else self._advanced
            self._met.add(outstanding)
        if not is_alive:  # the cluster's own controllers still have --settle
            return Reason.EXITED if not outstanding or self.waited >= limits.settle else None
        watched = max(self._restarted + limits.watch, max(self._began, self._restarted) + limits.hold)
        if self.now < watched:
            return None
        if outstanding:
            if self.waited >= limits.patience:
                return Reason.PATIENCE
            is_futile = self.waited >= limits.settle and self._is_futile(outstanding)
            return Reason.WAITED_ELSEWHERE if is_futile else None
        needed = max(
            limits.silence, min(SLACK * self._longest_pause, limits.patience) if limits.learns_pauses else 0
        )
        if self.silence >= needed:
            return Reason.QUIET
        return Reason.NEVER_QUIET if self.waited >= limits.settle + 3 * needed else None
