"""Makes Ctrl-C, SIGTERM and SIGHUP end the command, whatever it is doing."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from types import FrameType

_AGAIN_SECONDS = 0.001


@contextlib.contextmanager
def raised() -> Iterator[None]:
    """Each of them raises KeyboardInterrupt in the block.

    Python drops an exception from a finalizer or a weak reference's callback, so that one is raised again.
    """
    ending = False

    def dropped(what: "sys.UnraisableHookArgs") -> None:
        if not issubclass(what.exc_type, KeyboardInterrupt):
            sys.__unraisablehook__(what)
        elif not ending:
            signal.signal(signal.SIGALRM, again)
            signal.setitimer(signal.ITIMER_REAL, _AGAIN_SECONDS)

    def again(_: int, frame: FrameType | None) -> None:
        if not (frame and frame.f_code is dropped.__code__):
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, _AGAIN_SECONDS)  # it would be dropped there too

    sys.unraisablehook = dropped
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):  # Windows has no SIGHUP
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        ending = True
        signal.setitimer(signal.ITIMER_REAL, 0)
