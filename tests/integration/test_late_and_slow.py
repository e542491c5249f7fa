"""Subjects that are slow and right, or quick to look done and wrong. Their times are scaled down."""

import pytest
from python_subjects import OPERATOR, failures, program
from shell_subjects import causes, findings, run

from killpoint.model import events as e
from killpoint.model.waiting import Reason

pytestmark = pytest.mark.long

TIMES = {"settle": 0.5, "patience": 6, **OPERATOR}
RECONCILE = """
def reconcile():
    for root in api.items("Application"):
        api.ensure(owned_by(root, pod("driver")))
        if not root.get("status"):
            api.merge(root, {"status": {"phase": "Running"}}, "status")
"""
WATCHING = (
    RECONCILE
    + """
for _ in api.changes("Application"):
    try:
        reconcile()
    except ApiError:
        time.sleep(BACK_OFF)
        reconcile()
"""
)


@pytest.mark.parametrize(("back_off", "failed"), [(3, set()), (600, {"reject-500-1"})])
def test_a_back_off_within_patience_is_waited_for(sweep, shared_run, history_of, back_off, failed):
    trials = sweep(program(WATCHING.replace("BACK_OFF", str(back_off))), faults="reject=500@1", **TIMES)
    assert set(failures(trials)) == failed
    history, store = history_of(trial := trials["reject-500-1"]), shared_run.store
    # It is played twice, to linger in each phase, and either may be the first to run out of patience.
    plays = [f"histories/{file.name}" for file in store.folder.glob(f"histories/{trial.id}.*")]
    reasons = {store.history(play).mark(e.SETTLED).reason for play in plays}
    assert reasons - {Reason.WAITED_ELSEWHERE} == {Reason.PATIENCE if failed else Reason.QUIET}
    assert bool(history.of(e.Lingering)) != bool(failed)


def test_an_operator_that_polls_is_swept(sweep):
    source = RECONCILE + "while True:\n    reconcile()\n    time.sleep(2)"
    trials = sweep(program(source), faults="restart", **TIMES)
    assert (failures(trials), len(trials)) == ({}, 3)


@pytest.mark.parametrize("delay", [0.2, 3])
def test_a_duplicate_after_a_restart_is_seen_in_every_trial_that_has_it(sweep, delay):
    source = f"""
for root in api.items("Application"):
    if api.get("Pod", "driver"):
        threading.Timer({delay}, Api(api.config).create, [owned_by(root, pod("driver-again"))]).start()
"""
    trials = sweep(program(source + WATCHING), faults="restart", checks="exactly-once", **TIMES)
    assert failures(trials) == {name: {("exactly-once", "surplus")} for name in ("restart-1", "restart-2")}


@pytest.mark.parametrize(
    ("made", "failed"), [('config("late")', True), ('owned_by(root, config("late"))', False)]
)
def test_a_write_on_a_timer_becomes_a_step(sweep, made, failed):
    source = f"""
def later(api=Api(api.config)):
    time.sleep(2.5)
    for root in api.items("Application"):
        api.ensure({made})
threading.Thread(target=later).start()
"""
    trials = sweep(program(source + WATCHING), faults="restart", checks="garbage-collection", **TIMES)
    assert trials["restart-3"].faults[0].write == "create ConfigMap late"
    assert set(failures(trials)) == (set(trials) if failed else set())


def test_later_clean_runs_outlast_a_pause_that_the_first_just_saw(sweep, history_of, tmp_path):
    source = f"""
import pathlib
ran = pathlib.Path({str(tmp_path / "ran")!r})
pause = 3.6 if ran.exists() else 2.6
ran.touch()
for _ in api.changes("Application"):
    for root in api.items("Application"):
        api.ensure(owned_by(root, pod("driver")))
        if not api.get("ConfigMap", "settings"):
            time.sleep(pause)
            api.ensure(owned_by(root, config("settings")))
"""
    trials = sweep(program(source), faults="restart@2", **TIMES | {"settle": 3})
    assert (failures(trials), trials["restart-2"].verdict) == ({}, "pass")
    assert not history_of(trials["restart-2"]).profile.holds  # the sweep did not have to start again


def test_the_time_that_a_job_takes_to_count_its_pod_is_not_the_operators(sweep):
    source = """
sys.modules[Api.__module__]._KINDS["Job"] = ("batch/v1", "jobs")
while not time.sleep(0.1):
    for root in api.items("Application"):
        if (phase := root.get("status", {}).get("phase")) != "Succeeded":
            job = manifest("Job", {"name": "work"}, spec={"template": {"spec": pod("work")["spec"]}})
            job = api.get("Job", "work") or api.create(owned_by(root, job))
            if phase != (now := "Succeeded" if job["status"].get("succeeded") else "Running"):
                api.merge(root, {"status": {"phase": now}}, "status")
"""
    # The Job's second begins when its pod is ready, so the job has to end well within that.
    keys = TIMES | {"settle": 0.3, "patience": 0.3, "checks": "honest-outcome,progress"}
    trials = sweep(program(source), faults="restart", whole_life=True, **keys)
    assert (failures(trials), "tidied.clean" in trials) == ({}, True)


def test_a_write_long_after_the_deletion_is_seen(sweep):
    source = """
def later(api=Api(api.config)):
    while not api.items("Application"):
        time.sleep(0.1)
    while api.items("Application"):
        time.sleep(0.1)
    time.sleep(2.5)
    api.ensure(config("tombstone"))
threading.Thread(target=later).start()
"""
    trials = sweep(program(source + WATCHING), faults="restart@1", checks="garbage-collection", **TIMES)
    assert failures(trials)["clean"] == {("garbage-collection", "no-owner")}


def test_a_child_that_outlives_the_client_is_followed(sweep):
    trials = run(sweep, "pod driver; (sleep 2; map receipt) >/dev/null 2>&1 &", patience=6)
    assert causes(trials["clean"]) == {"no-owner"}


def test_a_client_that_pauses_after_a_read_keeps_its_pod_running(sweep):
    script = """
    root=$(pod driver); kubectl get pod driver; sleep 3
    [ "$(kubectl get pod driver -o jsonpath={.status.phase})" = Running ]
    map settings "$root"
    """
    assert findings(run(sweep, script)["clean"]) == set()


def test_a_client_that_polls_its_pod_sees_it_complete(sweep):
    script = "pod driver; until kubectl get pod driver | grep -q Completed; do sleep 0.3; done"
    assert findings(run(sweep, script)["clean"]) == set()


def test_a_pod_that_no_node_takes_is_not_completed(sweep):
    script = """
    pod driver "" "" '"nodeSelector":{"kubernetes.io/hostname":"nowhere"}'
    kubectl wait pod/driver --for=jsonpath=.status.phase=Succeeded --timeout=50s
    """
    assert "Pod driver, which no node took" in run(sweep, script, timeout=4)["clean"].reason


def test_start_up_does_not_count_towards_the_timeout(sweep):
    assert findings(run(sweep, "sleep 4; pod driver", timeout=3, patience=10)["clean"]) == set()
