"""--fail-fast, --failed-first, and the kills that are played once."""

from command import killpoint
from shell_subjects import PRELUDE

# Only the last object is ever without an owner.
LEAKS = (
    PRELUDE
    + 'echo >> starts; root=$(pod driver); map a "$root"; map b "$root"; map c; own configmap/c "$root"'
)
SWEEP = ("sweep", "--settle", 0.3, "--patience", 0.3, "--jobs", 1)


def test_a_fix_is_tried_on_the_failed_trials_first(tmp_path, tools):
    whole = killpoint(tmp_path, *SWEEP, "--", "sh", "-ec", LEAKS, env=tools)
    assert whole.faults(verdict="fail") == {"kill-after@4", "kill-before@5"}
    assert "kill-after-4 fails owner-references: ConfigMap c has no owner" in whole.stdout
    shared = {t["id"] for t in whole.trials() if any("shares the history" in note for note in t["notes"])}
    assert shared == {f"kill-before-{step}" for step in (2, 3, 4, 5)}
    assert len((tmp_path / "starts").read_text()) == 3 + 6  # the clean runs, and the kills that differ

    text = (tmp_path / "killpoint-runs/latest/report.md").read_text()
    for part in (
        "Versions:",
        "kubernetes 1.",
        "killpoint injects kill-after",
        "Expected:",
        "Got:",
        "To see it:",
    ):
        assert part in text.partition("As a bug report")[2]

    again = killpoint(tmp_path, *SWEEP, "--failed-first", "--fail-fast", "--", "sh", "-ec", LEAKS, env=tools)
    assert again.status == 1
    assert again.faults() - {"clean"} <= whole.faults(verdict="fail")
    assert again.errors == ["killpoint: --fail-fast stopped the run at its first failure"]
    assert not again.report["complete"]
