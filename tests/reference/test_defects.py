"""Each of the reference's defects fails the suite meant for it, at the right steps and nowhere else."""

import pytest
from command import at, killpoint


def run(folder, defect, schedulers, *suites):
    outcome = killpoint(folder, "run", *suites, "--defect", defect, "--with", schedulers, "--settle", "3")
    assert outcome.status == 1
    assert not outcome.trials(verdict="inconclusive")
    return outcome


def causes(outcome):
    return {(v["check"], v["kind"], v["cause"]) for trial in outcome.trials() for v in trial["violations"]}


def failing_jobs(outcome):
    return {trial["job"] for trial in outcome.trials(verdict="fail")}


@pytest.mark.long
def test_no_rollback(tmp_path):
    """The steps are: 1 the ownerless ConfigMap, 2 the driver, 3 the adoption."""
    outcome = run(tmp_path, "no-rollback", "none", "garbage-collection")
    assert failing_jobs(outcome) == {"submit-default"}
    assert outcome.faults(verdict="fail") == at("kill-after", 1, 2) | at("kill-before", 2, 3) | at(
        "reject", 2, 3
    )
    assert causes(outcome) == {("garbage-collection", "ConfigMap", "no-owner")}


@pytest.mark.schedulers
def test_podgroup_before_owner(tmp_path):
    """The steps are: 1 the ownerless PodGroup, 2 the driver, 3 the adoption. A refusal is rolled back."""
    suites = ("owner-references", "garbage-collection")
    outcome = run(tmp_path, "podgroup-before-owner", "volcano", *suites)
    assert failing_jobs(outcome) == {"submit-volcano"}
    for suite in suites:
        assert outcome.faults(suite=suite, verdict="fail") == at("kill-after", 1, 2) | at("kill-before", 2, 3)
    assert causes(outcome) == {(suite, "PodGroup", "no-owner") for suite in suites}
    for trial in outcome.trials(suite="garbage-collection", verdict="fail"):
        assert (
            "A second job that needs the whole volcano queue did not start"
            in trial["violations"][0]["message"]
        )


@pytest.mark.parametrize(
    ("schedulers", "jobs"),
    [
        pytest.param("none", {"operator-default"}, marks=pytest.mark.long),
        pytest.param(
            "yunikorn",
            {"operator-default", "operator-yunikorn", "submit-yunikorn"},
            marks=[pytest.mark.schedulers, pytest.mark.slow],
        ),
    ],
)
def test_placeholders_until_timeout(tmp_path, schedulers, jobs):
    outcome = run(tmp_path, "placeholders-until-timeout", schedulers, "placeholders")
    assert failing_jobs(outcome) == jobs
    assert outcome.trials(verdict="fail") == outcome.trials(scenario="driver-fails")
    assert outcome.trials(verdict="pass") == outcome.trials(scenario="driver-deleted") != []
    assert causes(outcome) == {("placeholders", "Pod", "kept-after-failure")}


@pytest.mark.long
def test_recover_in_list_order(tmp_path):
    """The driver's name sorts first, so only a reordered list shows it."""
    outcome = run(tmp_path, "recover-in-list-order", "none", "recovery-order")
    assert outcome.faults(verdict="pass") == {"clean"}
    assert "clean" not in outcome.faults(verdict="fail")
    [reversed_] = [t for t in outcome.trials(scenario="many-tied") if t["id"].endswith("reorder-reverse")]
    assert reversed_["figures"]["lost"] == 20
    assert {cause for *_, cause in causes(outcome)} == {"gang-lost", "gang-lost-on-tie"}


@pytest.mark.schedulers
@pytest.mark.slow
def test_flavors_dropped_with_label(tmp_path):
    """It shows when the start is repeated with the label gone: at each step up to the status write."""
    outcome = run(tmp_path, "flavors-dropped-with-label", "kueue", "flavor-persistence")
    for job, steps in (
        ("operator-kueue", range(2, 7)),
        ("operator-kueue-executors", range(2, 5)),
        ("operator-kueue-cluster", range(2, 6)),
    ):
        expected = {
            f"{kind}@{step}+remove-label@{step}" for kind in ("reject", "kill-before") for step in steps
        }
        failed = outcome.faults(job=job, verdict="fail")
        assert {faults for faults in failed if "+" in faults} == expected
        # Cut down, the edit is enough: it makes the status write conflict, so the start is repeated.
        assert {"remove-label@2"} <= failed - expected <= at("remove-label", *steps)
        at_status = next(
            t for t in outcome.trials(job=job, verdict="fail") if t["faults"][0]["step"] == steps[-1]
        )
        assert at_status["faults"][0]["write"].endswith(" status")
        assert at_status["violations"][0]["message"].startswith("A later write drops the selector")
    assert {kind for _, kind, _ in causes(outcome)} == {"ConfigMap", "Pod", "StatefulSet"}
