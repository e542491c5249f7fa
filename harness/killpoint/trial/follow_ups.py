"""What faults have left to do. A fault's thread adds to it, and the trial's runs it whenever it waits."""

from killpoint.faults.base import FollowUp


class FollowUps:
    def __init__(self) -> None:
        self._open: list[FollowUp] = []
        self.closed = 0

    @property
    def awaited(self) -> bool:
        return any(each.abandon for each in self._open)

    def add(self, follow_up: FollowUp) -> None:
        self._open.append(follow_up)

    def run(self) -> None:
        for each in list(self._open):
            if each.attempt():
                self._close(each)

    def abandon(self) -> None:
        for each in list(self._open):
            if each.abandon:
                each.abandon()
                self._close(each)

    def _close(self, follow_up: FollowUp) -> None:
        self._open.remove(follow_up)
        self.closed += 1
