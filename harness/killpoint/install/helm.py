"""The pinned Helm."""

from collections.abc import Sequence
from pathlib import Path

from killpoint import programs
from killpoint.process import processes

_SECONDS = 300


def run(arguments: Sequence[str], home: Path) -> processes.Outcome:
    # These could point Helm at another cluster.
    env = {name: value for name, value in processes.child_env().items() if not name.startswith("HELM_KUBE")}
    env["HELM_CACHE_HOME"] = env["KUBECACHEDIR"] = str(home)
    return processes.run([str(programs.find("helm")), *arguments], seconds=_SECONDS, env=env)
