"""The steps behind a first fault, cutting a chain down, the size of a sweep and a finding's rate."""

import re

import pytest
from command import FIXTURES, killpoint
from python_subjects import failures, program

# Its rollback leaves a note with no owner, and takes it away at the end.
ROLLS_BACK = """
    root = api.create(pod("driver"))
    try:
        api.create(owned_by(root, config("settings")))
    except ApiError:
        note = api.create(config("rolling-back"))
        api.delete(root)
        api.delete(note)
        sys.exit(1)
"""


@pytest.mark.long
def test_depth_2_sweeps_the_rollback_and_its_finding_replays(tmp_path):
    options = ("--faults", "reject=403,kill-after", "--settle", "0.5")
    assert killpoint(tmp_path, "sweep", *options, "--", *program(ROLLS_BACK)).status == 0
    outcome = killpoint(
        tmp_path, "sweep", *options, "--depth", "2", "--confirm", "3", "--", *program(ROLLS_BACK)
    )
    assert outcome.status == 1
    assert re.search(r"2 steps, so 5 trials in about \d+ (s|min), and more", outcome.stdout)
    assert "3 steps behind a first fault, so 6 more trials" in outcome.stdout
    assert len(outcome.trials()) == 11
    leaks = {t["id"] for t in outcome.trials() if any(v["name"] == "rolling-back" for v in t["violations"])}
    assert leaks == {
        f"reject-403-2+{last}" for last in ("kill-after-3", "reject-403-4", "kill-after-4", "reject-403-5")
    }
    assert {(f["replays"], f["reproduced"]) for f in outcome.report["findings"]} == {(3, 3)}
    assert "it showed in 3 of 3 replays" in outcome.stdout

    replayed = killpoint(tmp_path, "replay", "killpoint-runs/latest", "reject-403-2+kill-after-3")
    assert replayed.trials()[0]["violations"][0]["name"] == "rolling-back"


@pytest.mark.long
def test_the_surer_trial_leads_a_finding(tmp_path):
    """The leak is left by chance in the very first run, and whenever the subject is killed."""
    source = """
    root = api.create(pod("driver"))
    note = api.create(config("note"))
    api.merge(note, {"metadata": {"labels": {"a": "b"}}})
    if os.path.exists("first"):
        api.merge(note, {"metadata": owned_by(root, config("note"))["metadata"]})
    open("first", "w")
    """
    options = ("--faults", "kill-after@2", "--checks", "garbage-collection", "--settle", 0.3, "--confirm", 2)
    [finding] = killpoint(tmp_path, "sweep", *options, "--", *program(source)).report["findings"]
    assert (finding["trials"], finding["reproduced"]) == (["kill-after-2", "clean"], 2)


def test_a_failing_chain_is_cut_down_to_the_faults_that_matter(sweep):
    source = """
    from killpoint_reference.api import insist
    root = insist(lambda: api.create(pod("driver")))
    late = api.create(config("late"))
    api.merge(late, {"metadata": owned_by(root, late)["metadata"]})
    """
    trials = sweep(program(source), faults="reject=500@1+kill-after@2", settle=0.3)
    assert set(failures(trials)) == {"reject-500-1+kill-after-2", "kill-after-2"}
    assert "it fails with less too: " in trials["reject-500-1+kill-after-2"].notes[-1]


@pytest.mark.schedulers
@pytest.mark.slow
def test_the_dropped_flavors_are_found_with_no_scenario_and_no_role(tmp_path):
    files = ("--crd", FIXTURES / "reference/crds.yaml", "--apply", FIXTURES / "reference/cluster-kueue.yaml")
    command = ("killpoint-reference", "operator", "--defect", "flavors-dropped-with-label")
    outcome = killpoint(
        tmp_path, "sweep", "--with", "kueue", *files, "--faults", "all", "--depth", "2", "--", *command
    )
    assert outcome.status == 1
    assert {t["scenario"] for t in outcome.trials()} == {"lifecycle"}
    assert {(f["violation"]["kind"], f["violation"]["cause"]) for f in outcome.report["findings"]} >= {
        ("StatefulSet", "flavor-dropped")
    }
    assert all("remove-label" in faults for faults in outcome.faults(verdict="fail"))


@pytest.mark.schedulers
@pytest.mark.slow
@pytest.mark.parametrize(
    "job",
    [
        *("submit-default", "submit-volcano", "submit-yunikorn", "operator-default", "operator-yunikorn"),
        *("operator-kueue", "operator-kueue-executors", "operator-kueue-cluster"),
    ],
)
def test_the_reference_survives_every_fault_two_deep(tmp_path, job):
    subject = ("--subject", FIXTURES / "reference/subject.yaml", "--only", job)
    outcome = killpoint(tmp_path, "sweep", *subject, "--faults", "all", "--depth", "2", "--strict")
    assert outcome.status == 0
    assert {trial["verdict"] for trial in outcome.reference()} == {"pass"}
    assert any(len(trial["faults"]) == 2 for trial in outcome.trials())
