"""What killpoint prints stays text, and trouble in printing it costs no verdict."""

import contextlib
import io
import re
import select
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from killpoint.base.errors import ExitStatus

# What drives a terminal, turns text round, or cannot be written in UTF-8 or XML.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# How a command to GitHub, Azure or TeamCity begins. A runner may pass over invisible characters.
_CI_COMMAND = re.compile(r"(^[^!-~\n]*):(?=[^\0-~]*:)|#(?=[^\0-~]*#[^\0-@\[-`{-~]*\[)", re.MULTILINE)


def printable(text: str) -> str:
    """A subject's names and output stay text: what could do more is shown as its escape."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def for_log(text: str) -> str:
    """`printable`, and with nothing that a CI runner would take for a command."""
    return _CI_COMMAND.sub(lambda match: f"{match[1] or ''}\\x{ord(match[0][-1]):x}", printable(text))


class _File(io.FileIO):
    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            while (written := super().write(data)) is None:  # a parent may leave its pipe non-blocking
                select.select([], [self], [])
            return written
        except BrokenPipeError:  # its reader has seen enough
            pass
        except OSError as error:
            self.failure = error
        return len(data)


class _Stream(io.TextIOWrapper):
    def __init__(self, real: TextIO) -> None:
        self.file = _File(real.fileno(), "w", closefd=False)
        # An ASCII locale must not turn a verdict into a crash.
        super().__init__(io.BufferedWriter(self.file), real.encoding, "backslashreplace", line_buffering=True)

    def write(self, text: str) -> int:
        super().write(for_log(text))
        return len(text)


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    """For the rest of the process, all that is printed goes through `for_log`, and printing never raises."""
    # Either is None if the process was started with it closed.
    stdout = _Stream(sys.stdout) if sys.stdout else None
    sys.stdout = stdout
    sys.stderr = sys.stderr and _Stream(sys.stderr)
    try:
        yield
    except SystemExit as ending:
        if stdout:
            stdout.flush()
            if failure := stdout.file.failure:
                print(f"killpoint: cannot write to standard output: {failure.strerror}", file=sys.stderr)
                sys.exit(ending.code or ExitStatus.NO_ANSWER)
        raise
