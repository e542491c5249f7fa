"""The pinned Helm."""

from collections.abc import Callable, Sequence
from pathlib import Path

from killpoint import programs
from killpoint.process import processes

_SECONDS = 300


def run(arguments: Sequence[str], home: Path, check: Callable[[], None] = lambda: None) -> processes.Outcome:
    """With all its state in `home`. The user's settings could name another cluster, or plugins."""
    env = {name: value for name, value in processes.child_env().items() if not name.startswith("HELM_")}
    # Given the user's repositories and an empty cache, Helm would fail on their missing indexes.
    env |= {f"HELM_{part}_HOME": str(home / part.lower()) for part in ("CACHE", "CONFIG", "DATA")}
    env["KUBECACHEDIR"] = str(home / "kube")
    return processes.run([str(programs.find("helm")), *arguments], seconds=_SECONDS, env=env, check=check)
