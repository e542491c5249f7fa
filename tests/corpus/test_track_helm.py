"""A real bug in the pinned Helm."""

import os

import pytest
from command import CORPUS, at, killpoint

from killpoint import programs

pytestmark = pytest.mark.long


def test_helm_10599_a_kill_leaves_the_release_pending_and_every_rerun_is_refused(tmp_path):
    env = {f"HELM_{part}_HOME": str(tmp_path / part) for part in ("CACHE", "CONFIG", "DATA")}
    env["PATH"] = f"{programs.find('helm').parent}{os.pathsep}{os.environ['PATH']}"
    outcome = killpoint(tmp_path, "sweep", "--subject", CORPUS / "helm" / "subject.yaml", env=env)
    [finding] = outcome.report["findings"]
    assert finding["violation"]["cause"] == "rerun-failed"
    assert "another operation (install/upgrade/rollback) is in progress" in finding["violation"]["error"]
    # From the write that records the release as pending to the one that records it as deployed.
    window = at("kill-after", 1, 2, 3, 4) | at("kill-before", 2, 3, 4, 5)
    assert (outcome.faults(verdict="fail"), len(finding["trials"])) == (window, len(window))
    assert outcome.faults(verdict="pass") == {"clean", "kill-before@1", "kill-after@5"}
