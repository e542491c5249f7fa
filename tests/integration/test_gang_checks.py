"""recovery-order and placeholders, on small real operators and on their histories with one fact changed."""

import secrets

import pytest
from shell_subjects import PRELUDE, assert_inconclusive, causes, forget, judge

from killpoint import faults
from killpoint.base.paths import fixture
from killpoint.engine.sweep import Sweep
from killpoint.kube import objects
from killpoint.model import events as e
from killpoint.model.job import Job
from killpoint.scenarios import catalog
from killpoint.scenarios.gang import CreateGangs
from killpoint.trial.trial import Scenario

KEY = "reference.killpoint.dev"
ROLES = {"driver": "driver", "executors": "executor", "placeholders": "placeholder"}
HOLD = rf"""
hold() {{  # application number owner
  pod $1-hold-$2 "$3" "\"labels\":{{\"{KEY}/app-id\":\"$1\",\"{KEY}/role\":\"placeholder\"}},
    \"annotations\":{{\"{KEY}/task-group-name\":\"executor\"}}"; }}
"""
ONE_GANG = Scenario("one-gang", (CreateGangs(1, tied=True), *catalog.TWO_TIED.moves[1:]))
SPACED = Scenario("one-spaced", (CreateGangs(1), *catalog.TWO_TIED.moves[1:]))
RECOVER = 'app={id}-0; driver=$(ref pod $app-driver); hold $app 1 "$driver"; hold $app 2 "$driver"\n'


@pytest.fixture(scope="module")
def play(shared_run, tools, tmp_path_factory):
    def play(script, played, check, chains=(), **keys):
        fields = {
            "subject": "script",
            "name": secrets.token_hex(3),
            "folder": tmp_path_factory.mktemp("gang"),
            "command": ["sh", "-ec", PRELUDE + HOLD + script + "\nexec sleep 600"],
            "env": tools,
            "settle": 0.5,
            "patience": 0.5,
            "gang": fixture("reference", "gang.yaml"),
            "roles": {role: f"{KEY}/role={value}" for role, value in ROLES.items()},
        }
        job = Job.model_validate(fields | keys)
        return shared_run.sweep([Sweep("test", job, played, faults.parse(chains), [check])])[-1]

    return play


@pytest.fixture(scope="module")
def recovered(play):
    return play(RECOVER, ONE_GANG, "recovery-order")


def test_a_correct_recovery_passes(recovered):
    assert causes(recovered) == set()
    assert recovered.figures == {"gangs": 1, "tied": 1, "lost": 0}


@pytest.mark.parametrize(
    ("script", "played", "cause"),
    [
        (RECOVER.replace("$app-driver", "$app-executor-1"), ONE_GANG, "wrong-originator"),
        (RECOVER + 'hold $app 3 "$driver"; hold $app 4 "$driver"', ONE_GANG, "made-twice"),
        ("kubectl get pods", ONE_GANG, "gang-lost-on-tie"),
        ("kubectl get pods", SPACED, "gang-lost"),
        (RECOVER + "kubectl delete pod $app-hold-1 $app-hold-2 --wait=false", ONE_GANG, "gang-lost"),
    ],
    ids=["originator", "twice", "tie", "spaced", "dropped-again"],
)
def test_a_defective_recovery_fails(play, script, played, cause):
    assert causes(play(script, played, "recovery-order")) == {cause}


def pods(history, role):
    return [version.object for version in history.versions if history.plays(version.object, role)]


def without(kind, **fields):
    return lambda history: forget(history, kind, **fields)


def annotate(role, key, value):
    def change(history):
        for pod in pods(history, role):
            pod["metadata"]["annotations"][f"{KEY}/{key}"] = value

    return change


def age_driver(history):
    for pod in pods(history, "driver"):
        pod["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"


def lose_selector(history):
    history.job.roles.placeholders = None


def fail_driver(history):
    history.append(e.PodFailed(uid=history.of(e.GangCreated)[-1].uid))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (without(e.Mark, name=e.RECOVERED), "as far as a recovery"),
        (annotate("driver", "task-groups", '[{"name":"executor","minMember":2}]'), "no placeholder was due"),
        (age_driver, "no executor was created in its driver's second"),
        (lose_selector, "no selector for `placeholders`"),
        (annotate("placeholders", "task-group-name", ""), "a placeholder lacks"),
        (fail_driver, "a fault ended a pod of every gang"),
    ],
)
def test_recovery_premises(recovered, history_of, change, reason):
    history = history_of(recovered)
    change(history)
    assert_inconclusive(judge(history, "recovery-order"), reason)


# A client that holds a place for its driver, with no owner, so that only it can release it.
HOLDER = f"""
kubectl get pod driver || pod driver "" '"labels":{{"{KEY}/role":"driver"}},"annotations":{{"a":"b"}}'
kubectl get pod app-hold-1 || hold app 1
"""
RELEASE = """
kubectl wait pod/driver --for=jsonpath={.status.phase}=Failed --timeout=60s
kubectl delete pod app-hold-1 --force --wait=false
"""
WATCHER = {"features": "gang,watches-driver", "root": "Pod"}


@pytest.fixture(scope="module")
def released(play):
    """Killed just as it releases the placeholder, and started again."""
    return play(HOLDER + RELEASE, catalog.DRIVER_FAILS, "placeholders", ["kill-before@3"], **WATCHER)


def test_placeholders_kept_after_deletion_fail(play):
    trial = play(HOLDER, catalog.DRIVER_DELETED, "placeholders", **WATCHER)
    assert causes(trial) == {"kept-after-deletion"}
    assert trial.figures["held_seconds"] > 5


def test_a_release_is_timed_from_the_restart(released, history_of):
    assert causes(released) == set()
    history = history_of(released)
    forget(history, e.Slowed)
    history.of(e.PodFailed)[-1].at -= 60
    assert judge(history, "placeholders").figures == released.figures

    for version in history.versions:
        version.at += 6 * version.deleted
    late = judge(history, "placeholders")
    assert causes(late) == {"kept-after-failure"}
    assert "after script was restarted" in late.violations[0].message


def test_a_slow_machine_makes_a_late_release_inconclusive(released, history_of):
    history = history_of(released)
    for version in history.versions:
        version.at += 6 * version.deleted
    history.append(e.Slowed(seconds=30))
    assert_inconclusive(judge(history, "placeholders"), "the machine was too slow to tell")


def test_a_slow_collector_is_not_the_subjects_fault(play, history_of):
    owned = HOLDER.replace("hold app 1", 'hold app 1 "$(ref pod driver)"')
    trial = play(owned, catalog.DRIVER_DELETED, "placeholders", **WATCHER)
    assert causes(trial) == set()
    history = history_of(trial)
    for version in history.versions:
        version.at += 60 * history.plays(version.object, "placeholders")
    assert_inconclusive(judge(history, "placeholders"), "the collector was slow")


def release_early(history):
    for pod in pods(history, "placeholders"):
        pod["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"


def end_early(history):
    end, blow = history.mark(e.END), history.of(e.PodFailed)[-1]
    end.seen, end.at = blow.seen, blow.at + 1
    assert not any(map(objects.terminating, history.state(end.seen).values()))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (without(e.PodFailed), "as far as ending the driver"),
        (lose_selector, "had no placeholder"),
        (release_early, "had no placeholder"),
        (annotate("driver", "parameters", "placeholderTimeoutInSeconds=4"), "cannot be told from a release"),
        (end_early, "ended too early"),
    ],
)
def test_placeholder_premises(released, history_of, change, reason):
    history = history_of(released)
    change(history)
    assert_inconclusive(judge(history, "placeholders"), reason)
