"""killpoint finds what a Kubernetes batch client leaves behind when it dies halfway.

The public interface is the `killpoint` command, the pytest plugin and the names below. Every module of
this package is private.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from killpoint.extensions import Inconclusive, Record, check, fault
    from killpoint.faults.base import Stage
    from killpoint.pytest_plugin.sweeper import Sweeper

__all__ = ["Inconclusive", "Record", "Stage", "Sweeper", "check", "fault"]

if not TYPE_CHECKING:

    def __getattr__(name):
        """Imported when asked for, so that neither --help nor an unrelated pytest run pays for them."""
        if name not in __all__:
            raise AttributeError(f"module 'killpoint' has no attribute {name!r}")
        return getattr(
            importlib.import_module(
                f"killpoint.{'pytest_plugin.sweeper' if name == 'Sweeper' else 'extensions'}"
            ),
            name,
        )
