"""What a subject has yet to do in a phase, and what other trials have waited for in vain."""

from killpoint.checks import CHECKS
from killpoint.checks.base import Judgement, Moment
from killpoint.model.history import History
from killpoint.model.waiting import Outstanding


def find(history: History, now: Moment) -> Outstanding:
    """Suites judge one history with different checks, so every check counts that the job has not left out."""
    found = set()
    for check in CHECKS.values():
        is_wanted = check.compares or check.name in (history.job.checks or CHECKS)
        if check.outstanding and is_wanted and (check.compares or check.applies(history.job)):
            check.outstanding(judgement := Judgement(check, history), now)
            found |= {(violation.alias, violation.cause) for violation in judgement.violations}
    return frozenset(found)


class VainWaits:
    """One for each job, so that its trials pay for --patience about once."""

    def __init__(self) -> None:
        self._always: set[tuple[str, str]] = set()
        self._after_faults: set[tuple[Outstanding, tuple[str, ...]]] = set()

    def _key(self, history: History, outstanding: Outstanding) -> tuple[Outstanding, tuple[str, ...]]:
        """A subject may never recover from a kill, and only be slow to recover from an error."""
        always = self._always.union(history.baseline.unmended if history.baseline else ())
        return outstanding - always, tuple(fault.spec for fault in history.faults)

    def add(self, history: History, outstanding: Outstanding) -> None:
        if history.faults:
            self._after_faults.add(self._key(history, outstanding))
        else:
            self._always = self._always | outstanding

    def has(self, history: History, outstanding: Outstanding) -> bool:
        key = self._key(history, outstanding)
        return not key[0] or key in self._after_faults
