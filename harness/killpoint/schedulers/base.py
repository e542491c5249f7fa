"""What the rest of killpoint needs from a scheduler."""

from typing import Protocol

from killpoint.api import Object


class Scheduler(Protocol):
    name: str
    version: str

    def install(self) -> None:
        """Put its definitions and configuration in the cluster, start it, and wait until it works."""

    def start(self) -> None:
        """Start it after `stop` and wait until it is ready."""

    def stop(self) -> None:
        """SIGKILL it, if it runs."""

    def trouble(self) -> str | None:
        """If it died unasked: which program, and where its log is."""

    def create_queue(self, name: str, flavor: str) -> list[Object]:
        """Make the queue `name` for the namespace `name`, and wait until it takes work.

        Only `flavor` has quota, where the scheduler knows flavors. Returns what it made, to be
        deleted in reverse order.
        """

    def probe(self, name: str) -> Object:
        """The manifest of a second job that needs the whole quota of the queue `name`."""

    def admitted(self, probe: Object) -> bool:
        """Whether this version of a probe shows that it was given the quota."""
