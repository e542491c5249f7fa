"""The requests that a fault made fail, and that the subject may yet try again."""

from killpoint.proxy.wire import LEASES, Call

_Key = tuple[str, ...]
_NEXT: _Key = ()


def _key(call: Call) -> _Key:
    return call.verb, call.resource, call.name


class Retries:
    """A subject that backs off is silent, and not done."""

    def __init__(self) -> None:
        self.awaited: set[_Key] = set()
        self.failures = 0

    def failed(self, call: Call) -> None:
        # A read may show that a write need not be repeated, so whatever comes next ends its back-off.
        self.awaited.add(_NEXT if call.can_be_step else _key(call))
        self.failures += 1

    def heard(self, call: Call) -> None:
        self.awaited.discard(_key(call))
        if call.can_be_step or (call.verb in ("get", "list") and call.resource != LEASES):
            self.awaited.discard(_NEXT)
