"""What a fault has left to do once the subject has reacted to it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class FollowUp:
    attempt: Callable[[], bool]  # true once it is done
    abandon: Callable[[], None] = lambda: None
    awaited: bool = True  # the scenario does not go on before it is done or abandoned


class FollowUps:
    """A fault's thread adds them, and the trial's runs them whenever it waits."""

    def __init__(self) -> None:
        self._open: list[FollowUp] = []
        self.closed = 0

    @property
    def awaited(self) -> bool:
        return any(errand.awaited for errand in self._open)

    def add(self, errand: FollowUp) -> None:
        self._open.append(errand)

    def run(self) -> None:
        for errand in list(self._open):
            if errand.attempt():
                self._close(errand)

    def abandon(self) -> None:
        for errand in [errand for errand in self._open if errand.awaited]:
            errand.abandon()
            self._close(errand)

    def _close(self, errand: FollowUp) -> None:
        self._open.remove(errand)
        self.closed += 1
