"""With every core taken by other work, a verdict may become inconclusive but never wrong."""

import os
import subprocess
from collections import Counter

import pytest
from command import FIXTURES, killpoint

from killpoint import faults
from killpoint.config import subject_files
from killpoint.engine.sweep import Sweep
from killpoint.model.reservations import QUEUE_LABEL
from killpoint.scenarios.catalog import SCENARIOS
from killpoint_reference.defects import DEFECTS

pytestmark = [pytest.mark.slow, pytest.mark.schedulers]

RUNS = 20
UNLABEL = f"kill-before@3+remove-label={QUEUE_LABEL}@3"
SHOWN_BY = {  # a job, a scenario, a fault and a check
    "no-rollback": ("submit-default", "lifecycle", "reject=403@2", "garbage-collection"),
    "podgroup-before-owner": ("submit-volcano", "lifecycle", "kill-after@1", "garbage-collection"),
    "placeholders-until-timeout": ("operator-default", "driver-fails", "", "placeholders"),
    "recover-in-list-order": ("operator-default", "two-tied", "reorder=reverse", "recovery-order"),
    "flavors-dropped-with-label": (
        "operator-kueue-cluster",
        "label-removed-large",
        UNLABEL,
        "flavor-persistence",
    ),
    "lost-reply-taken-for-failure": ("submit-default", "rerun", "lost-reply@1", "honest-outcome"),
    "own-object-in-the-way": ("operator-default", "lifecycle", "kill-after@2", "progress"),
    "driver-submitted-again": ("operator-default", "lifecycle", "kill-before@6", "exactly-once"),
    "quota-kept-after-finish": ("operator-kueue", "completes", "", "quota"),
    "failed-read-taken-for-absence": ("operator-kueue", "lifecycle", "fail-read@7", "quota"),
    "finalizer-stuck": ("operator-kueue", "lifecycle", "kill-after@8", "finalizers"),
    "finalizers-overwritten": ("operator-kueue", "lifecycle", "add-finalizer@4", "finalizers"),
    "size-recorded-first": ("resized", "lifecycle", "kill-after@6", "progress"),
    "made-again-while-deleted": ("operator-kueue", "foreground", "", "exactly-once"),
    "finalizer-needs-new-object": ("operator-kueue", "namespace", "", "finalizers"),
    "run-again-once-tidied": ("operator-default", "tidied", "", "exactly-once"),
    "loss-missed-while-down": ("operator-default", "lifecycle", "delete=driver@5+kill-after@5", "progress"),
    "stale-view-trusted": ("operator-default", "lifecycle", "rewind=after@6", "progress"),
}
JOBS = {job.name: job for job in subject_files.load(FIXTURES / "reference/subject.yaml")}
RESIZE = {
    "apply": FIXTURES / "reference/cluster-default.yaml",
    "update": [FIXTURES / "reference/cluster-larger.yaml"],
}


@pytest.fixture(autouse=True)
def other_work(tmp_path_factory):
    """One busy loop for each core. Parallel workers take turns, so there are never more or fewer."""
    shared = tmp_path_factory.getbasetemp().parent
    spin = ["sh", "-c", f"while kill -0 {os.getpid()}; do :; done"]
    burners = [
        subprocess.Popen(["flock", "--no-fork", shared / f"core-{core}", *spin], start_new_session=True)
        for core in os.sched_getaffinity(0)
    ]
    yield
    for burner in burners:
        assert burner.poll() is None
        burner.kill()
        burner.wait()


@pytest.mark.parametrize("number", range(RUNS))
def test_the_reference_never_fails(tmp_path, number):
    """Each run has all the suites, for the jobs of one scheduler in turn."""
    scheduler = ("default", "volcano", "yunikorn", "kueue")[number % 4]
    only = [f"--only={name}" for name, job in JOBS.items() if job.scheduler == scheduler]
    outcome = killpoint(tmp_path, "run", *only)
    verdicts = Counter(trial["verdict"] for trial in outcome.reference())
    print(scheduler, dict(verdicts))
    assert verdicts["fail"] == 0
    assert verdicts["pass"] > verdicts["inconclusive"]


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_never_passes(shared_run, defect):
    name, scenario, fault, check = SHOWN_BY[defect]
    job = JOBS["operator-default"].model_copy(update=RESIZE) if name == "resized" else JOBS[name]
    job = job.model_copy(update={"command": [*job.command, "--defect", defect]})
    chains = faults.parse([fault] if fault else [])
    names = [f"{defect}-{number}" for number in range(RUNS)]  # or they would share their trials
    trials = shared_run.sweep(
        [
            Sweep(
                "test",
                job.model_copy(update={"name": name}),
                SCENARIOS[scenario],
                chains,
                [check],
                prefix=f"{name}.",
            )
            for name in names
        ]
    )
    found = {trial.job for trial in trials if trial.verdict == "fail"}
    unsure = {trial.job for trial in trials if trial.verdict == "inconclusive"} - found
    print(defect, len(found), "found,", len(unsure), "inconclusive")
    assert found | unsure == set(names)
    assert len(found) > len(unsure)
