"""Objects that are meant to survive, and clean-up by a command."""

from shell_subjects import COLLECTION, assert_inconclusive, findings, run

from killpoint.model.events import Deleted

SCRIPT = "map history-{id}; map scratch; pod driver"


def test_a_declared_survivor_is_no_leak_and_any_other_still_is(sweep):
    trials = run(sweep, SCRIPT, "kill-after@1", survivors=["ConfigMap/history-*"], checks=[COLLECTION])
    assert findings(trials["clean"]) == {(COLLECTION, "scratch", "no-owner")}
    assert findings(trials["kill-after-1"]) == set()


def test_a_root_cannot_be_declared_away(sweep, history_of):
    clean = run(sweep, "map child $(pod driver)", survivors=["Pod"])["clean"]
    assert findings(clean) == set()
    assert history_of(clean).of(Deleted)


def test_a_clean_up_command_takes_the_place_of_deleting_the_root(sweep):
    # It finds the ConfigMap through the pod, so it misses one that was made alone.
    cleanup = ["sh", "-ec", "kubectl delete pod driver; kubectl delete configmap scratch"]
    trials = run(sweep, "map scratch; pod driver", "kill-after", cleanup=cleanup)
    assert {name: findings(trial) for name, trial in trials.items()} == {
        "clean": set(),
        "kill-after-1": {(COLLECTION, "scratch", "no-owner")},
        "kill-after-2": set(),
    }
    assert "The clean-up command leaves it" in trials["kill-after-1"].violations[0].message


def test_what_a_clean_up_command_makes_is_judged_too(sweep):
    cleanup = ["sh", "-ec", "kubectl delete pod driver; kubectl create priorityclass hook-{id} --value=1"]
    [violation] = run(sweep, "pod driver", cleanup=cleanup)["clean"].violations
    assert (violation.kind, violation.cause) == ("PriorityClass", "no-owner")


def test_a_clean_up_command_that_does_not_work_is_no_finding(sweep):
    clean = run(sweep, "pod driver", cleanup=["sh", "-c", "echo no such flag; exit 2"])["clean"]
    assert_inconclusive(clean, "the clean-up command exited with status 2")
    assert "no such flag" in clean.output
