"""What a subject hears under each fault that changes its answers, its reads or its watches."""

import json

import pytest
from python_subjects import OPERATOR, failures, program

CHECKS = {"checks": "garbage-collection", "root": "Pod"}
RAW = """
    def send(method, path, body=None, kind="application/json"):
        connection = api._connect(10)
        headers = {"Authorization": f"Bearer {api.config.token}", "Content-Type": kind}
        connection.request(method, path, body and json.dumps(body), headers)
        return connection.getresponse()
    maps = api._path("ConfigMap")
    root = api.create(pod("driver"))
"""


def test_two_kinds_of_409_and_a_429_with_retry_after(sweep, history_of):
    source = """
    def tell(reply):
        say(reply.status, json.load(reply).get("reason"), reply.headers["Retry-After"])
    tell(send("POST", maps, owned_by(root, config("a"))))
    tell(send("PUT", f"{maps}/a", api.get("ConfigMap", "a") | {"data": {"b": "c"}}))
    api.merge(root, {"metadata": {"labels": {"unconditional": "yes"}}})
    """
    trials = sweep(program(RAW + source), faults="conflict,already-exists@2,throttle@3", **CHECKS)
    assert failures(trials) == {}
    assert {name: history_of(trial).output.splitlines() for name, trial in trials.items()} == {
        "clean": ["201 None None", "200 None None"],
        "conflict-3": ["201 None None", "409 Conflict None"],
        "already-exists-2": ["409 AlreadyExists None", "200 None None"],
        "throttle-3": ["201 None None", "429 TooManyRequests 1"],
    }


def test_each_read_before_the_next_write_fails_once(sweep, history_of):
    source = """
    def read():
        say(*(send("GET", path).status for path in (maps, api._path("Pod", "driver"), maps, "/version")))
    read()
    api.create(owned_by(root, config("a")))
    say(send("GET", api._path("Service")).status)
    api.create(owned_by(root, config("b")))
    """
    trials = sweep(program(RAW + source), faults="fail-read,fail-read=10@1", **CHECKS)
    assert failures(trials) == {}
    assert {name: history_of(trial).output.splitlines() for name, trial in trials.items()} == {
        "clean": ["200 200 200 200", "200"],
        "fail-read-10-1": ["500 500 500 200", "500"],
        "fail-read-1": ["500 500 200 200", "200"],
        "fail-read-2": ["200 200 200 200", "500"],
    }


def test_watches_are_held_dropped_and_expired(sweep, history_of):
    source = """
    def watch():
        return send("GET", f"{maps}?watch=1&fieldSelector=metadata.name=a&resourceVersion={version}")
    def event(reply):
        line = json.loads(reply.readline() or "{}")
        return line.get("object", {}).get("code") or line.get("type", "end")
    version = json.load(send("GET", maps))["metadata"]["resourceVersion"]
    stream = watch()
    began = time.monotonic()
    api.create(owned_by(root, config("a")))
    heard = [event(stream)]
    waited = time.monotonic() - began
    if heard == ["end"]:
        heard += [event(watch()), event(watch())]
        send("GET", maps).read()
        heard += [event(watch())]
    say(json.dumps([heard, waited]))
    """
    trials = sweep(program(RAW + source), faults="hold-watch=1,drop-watch=1,expire-watch", **CHECKS)
    assert failures(trials) == {}
    heard = {name: json.loads(history_of(trial).output) for name, trial in trials.items()}
    assert {name: events for name, (events, _) in heard.items()} == {
        "clean": ["ADDED"],
        "hold-watch-1-2": ["ADDED"],
        "drop-watch-1-2": ["end", 410, 410, "ADDED"],
        "expire-watch-2": ["end", 410, 410, "ADDED"],
    }
    assert min(heard["hold-watch-1-2"][1], heard["drop-watch-1-2"][1]) > 0.9


def test_an_outage_drops_every_request_for_its_time(sweep, history_of):
    source = """
    from killpoint_reference.api import insist
    root = api.create(pod("driver"))
    insist(lambda: api.ensure(owned_by(root, config("a"))))
    """
    trials = sweep(program(source), faults="outage=1@2", **CHECKS)
    assert failures(trials) == {}
    dropped, read, stored = history_of(trials["outage-1-2"]).requests[-3:]
    assert (dropped.refused, dropped.code, stored.code) == (0, None, 201)
    assert read.at - dropped.at > 0.9


@pytest.mark.parametrize(
    ("handler", "killed", "code"),
    [
        ("signal.SIG_DFL", True, -15),
        ("lambda *_: sys.exit(0)", False, 0),
        ("lambda *_: time.sleep(600)", True, -9),
    ],
)
def test_sigterm_and_then_sigkill(sweep, history_of, handler, killed, code):
    source = f"signal.signal(signal.SIGTERM, {handler})\napi.create(pod('driver'))\nsay('answered')"
    history = history_of(sweep(program(source), faults="sigterm", settle=3, **CHECKS)["sigterm-1"])
    assert [(exit.killed, exit.code) for exit in history.exits] == [(killed, code)]
    assert "answered" not in history.output


def test_a_fault_that_met_nothing_is_inconclusive(sweep):
    trials = sweep(
        program("api.create(pod('driver'))"), faults="fail-read@1,hold-watch=0.1@1,conflict", **CHECKS
    )
    assert {name: (trial.verdict, trial.reason) for name, trial in trials.items()} == {
        "clean": ("pass", ""),
        "conflict": ("skipped", "conflict fits no step of the clean run"),
        "fail-read-1": ("inconclusive", "fail-read changed nothing: no read followed"),
        "hold-watch-0-1": ("inconclusive", "hold-watch=0.1 changed nothing: no watch was open"),
    }


@pytest.mark.parametrize("fault", ["fail-read", "fail-read=0.5"])
def test_a_subject_that_backs_off_after_a_failed_read_is_not_yet_at_rest(sweep, fault):
    source = """
    root = next(each_root())
    api.create(owned_by(root, pod("driver")))
    try:
        api.get("ConfigMap", "settings")
    except ApiError:
        time.sleep(2.5)
        api.get("ConfigMap", "settings")
        api.create(config("retried"))
    time.sleep(600)
    """
    trials = sweep(program(source), faults=f"{fault}@1", checks="garbage-collection", settle=4, **OPERATOR)
    assert failures(trials).keys() == trials.keys() - {"clean"} != set()


@pytest.mark.parametrize("fault", ["lost-reply", "reject=500", "outage=0.5"])
def test_nor_is_one_that_backs_off_after_a_failed_write(sweep, fault):
    source = """
    root = next(each_root())
    api.create(owned_by(root, pod("driver")))
    try:
        api.merge(root, {})  # the end state looks right without it
    except Exception:
        time.sleep(2.5)
        api.create(config("retried"))
    time.sleep(600)
    """
    trials = sweep(program(source), faults=f"{fault}@2", checks="garbage-collection", settle=4, **OPERATOR)
    assert failures(trials).keys() == trials.keys() - {"clean"} != set()


def test_nor_is_one_that_has_yet_to_repeat_a_request_lost_in_an_outage(sweep):
    source = """
    root = next(each_root())
    api.create(owned_by(root, pod("driver")))
    try:
        api.merge(root, {})  # the end state looks right without it
    except Exception:
        try:
            api.get("ConfigMap", "settings")
        except Exception:
            time.sleep(1.2)
            api.get("Pod", "driver")
            time.sleep(2)
            api.get("ConfigMap", "settings")
            api.create(config("retried"))
    time.sleep(600)
    """
    trials = sweep(program(source), faults="outage=1@2", checks="garbage-collection", settle=4, **OPERATOR)
    assert failures(trials).keys() == {"outage-1-2"}
