"""What a subject itself said went wrong."""

import math
import re

from killpoint.model import naming
from killpoint.model.events import OTHER_ACTORS, Output, RootsDeleted
from killpoint.model.history import History

_ERROR = re.compile(r"error|exception|fail|fatal|panic", re.IGNORECASE)
_FRAME = re.compile(
    r'at \S+ ?\(|at \S+:\d+|\.\.\. \d+ |File ".*", line \d'
)  # of a stack, which can be very long
_NO_ERROR = re.compile(r".*\b(INFO|DEBUG|level\W+(info|debug))\b")  # a log of progress
_NO_RIGHT = re.compile(r"User \S+ cannot|is attempting to grant|you can.t ")
_LINES, _LENGTH = 40, 300


def failed_write(history: History, since: float, until: float) -> str:
    """The last write of that time that failed and was not made good, as in "create Job x got 403: why"."""
    writes = (r for r in history.requests if r.alias and since <= (r.answered_at or r.at) and r.at <= until)
    last = {request.write: request for request in writes}
    for request in sorted((r for r in last.values() if r.error), key=lambda r: r.at)[-1:]:
        return f"{request.verb} {naming.shown(request.alias)} got {request.code}: {request.error[:200]}"
    return ""


def forbidden(history: History) -> str:
    """The last request that the subject's own rights did not cover."""
    refused = [r for r in history.requests if r.code == 403 and _NO_RIGHT.search(r.error)]
    return refused[-1].error[:_LENGTH] if refused else ""


def find(history: History, *, is_stuck: bool) -> str:
    """One line from its last start, if that failed. One that `is_stuck` need not have exited."""
    if not history.starts:
        return ""
    last = [a for a in history.attempts() if a.start is history.starts[-1]]
    has_failed = any(attempt.failed and not attempt.exit.killed for attempt in last)
    # What it says of the job's removal does not explain why the job got stuck before that.
    until = min((each.at for each in history.of(RootsDeleted) if not has_failed), default=math.inf)
    printed = (
        o for o in history.of(Output) if o.actor not in OTHER_ACTORS and history.starts[-1].at <= o.at < until
    )
    lines = [line.strip() for output in printed for line in output.text.splitlines() if line.strip()]
    lines = [line for line in lines if not _FRAME.match(line)]
    errors = [line for line in lines[-_LINES:] if _ERROR.search(line) and not _NO_ERROR.match(line)]
    chosen = errors or lines if has_failed else errors if is_stuck else []
    return chosen[-1][:_LENGTH] if chosen else ""
