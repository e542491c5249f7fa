"""A subject that does not get through its clean run is never a pass, and is told why."""

import pytest

from killpoint.base.errors import UsageError

POD = "kubectl run driver --image=busybox"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("true", "made no request through the proxy"),
        ("exit 7", "exited with status 7. It made no request"),
        ("kubectl get pods", "created nothing through the proxy"),
        ("kubectl --token=wrong get pods", "without the token"),
        (f"{POD}; {POD}", 'last refused request got 409: pods "driver" already exists'),
        ("kubectl get --raw /apis/example.com/v1/namespaces/x/things", "does not serve things.example.com"),
    ],
)
def test_the_likely_cause_is_given_and_no_fault_is_tried(sweep, script, reason):
    trials = sweep(f"echo the last words; {script}")
    assert list(trials) == ["clean"]
    assert trials["clean"].verdict == "inconclusive"
    assert reason in trials["clean"].reason
    assert "the last words" in trials["clean"].output


def test_a_subject_that_waits_for_its_pod_sees_it_complete(sweep):
    trials = sweep(f"{POD}; kubectl wait pod/driver --for=jsonpath=.status.phase=Succeeded --timeout=50s")
    assert {trial.verdict for trial in trials.values()} == {"pass"}


@pytest.mark.parametrize(
    ("script", "keys", "message"),
    [
        ("kubectl create configmap a", {}, "Name its kind with --root, from: ConfigMap"),
        (f"{POD}; {POD.replace('driver', 'other')}", {}, "2 ownerless workloads"),
        (POD, {"root": "Job"}, "made no Job, only: Pod"),
        (POD, {"faults": "kill-after@2"}, "only 1 steps"),
    ],
)
def test_what_only_the_clean_run_can_show_is_a_usage_error(sweep, script, keys, message):
    with pytest.raises(UsageError, match=message):
        sweep(script, **keys)
