"""Which fields of an object are compared, and what counts as a difference."""

import pytest
from histories import Recording

from killpoint.model import contents


def fields(**obj):
    return contents.fields(obj, "kp-1")


@pytest.mark.parametrize(
    ("obj", "found"),
    [
        ({"apiVersion": "v1", "kind": "Pod", "spec": {"kind": "a"}}, {"spec.kind": "a"}),
        ({"metadata": {"uid": "u", "ownerReferences": [{"name": "a"}], "generation": 2}}, {}),
        ({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}}}, {}),
        ({"metadata": {"labels": {"kp-1": "db.kp-1"}}}, {"metadata.labels.{id}": "db.{id}"}),
        ({"spec": {"nodeName": "n", "replicas": 0, "a": None}}, {"spec.replicas": "0"}),
        ({"spec": {"at": "2024-05-01T10:00:00.5+02:00"}}, {"spec.at": "a time"}),
        ({"status": {"phase": "A", "message": "m", "observedGeneration": 1}}, {"status.phase": "A"}),
        ({"status": {"all": [{"type": "A", "reason": "r"}]}}, {"status.all[A].type": "A"}),
        ({"data": {"message": "m", "reason": "r"}}, {"data.message": "m", "data.reason": "r"}),
    ],
)
def test_fields(obj, found):
    assert fields(**obj) == found


@pytest.mark.parametrize(
    ("key", "items", "order_matters"),
    [
        ("finalizers", ["a", "b"], False),
        ("env", [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}], False),
        ("conditions", [{"type": "A"}, {"type": "B"}], False),
        ("args", ["a", "b"], True),
        ("env", [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}], True),
    ],
)
def test_order_matters_only_in_a_list_that_is_no_map_or_set(key, items, order_matters):
    assert (fields(spec={key: items}) != fields(spec={key: items[::-1]})) == order_matters


def test_only_what_the_subject_wrote_is_its_own():
    t = Recording()
    widget = t.create("Widget", "a", spec={"size": 1}, status={"phase": "New"})
    t.change(widget, spec={"address": "a"})
    t.patch(widget, spec={"size": 1})  # it changes nothing, and is answered with the controller's version
    t.patch(widget, status={"done": True})
    t.appear("Widget", "a-controllers", spec={"size": 2})
    found = [(alias, own) for alias, _, own in contents.of_state(t.history, t.history.state())]
    assert found == [("Widget/a", {"spec.size": "1", "status.done": "true"})]


@pytest.mark.parametrize(
    ("runs", "trial", "paths"),
    [
        ([{"data.a": "1"}] * 2, {"data.a": "1"}, []),
        ([{"data.a": "1"}] * 2, {"data.a": "2"}, ["data.a"]),
        ([{"data.a": ""}] * 2, {"data.a": "2"}, ["data.a"]),
        ([{"data.a": "1"}] * 2, {"data.b": "1"}, ["data.a", "data.b"]),
        ([{"data.a": "1"}, {"data.a": "2"}], {"data.a": "3"}, []),
        ([{"data.a": "1"}, {"data.a": "2"}], {}, ["data.a"]),
        ([{"data.a": "1"}, {}], {}, []),
        ([{"data.x7.pem": "1"}, {"data.k2.pem": "1"}], {"data.p9.pem": "1"}, []),
        ([{"data.x7.pem": "1"}, {"data.k2.pem": "1"}], {"spec.a": "1"}, ["spec.a"]),
        ([{"spec.v[x7].path": "1"}, {"spec.v[k2].path": "1"}], {"spec.v[p9].path": "1"}, []),
        ([{"status.a": "1"}] * 2, {"status.a": "1", "status.retries": "1"}, []),
        ([{"status.a": "1"}] * 2, {"status.a": "2"}, ["status.a"]),
    ],
)
def test_only_what_the_clean_runs_agree_on_can_differ(runs, trial, paths):
    assert [path for path, _, _ in contents.differences(contents.agreed(runs), trial, trial)] == paths


def test_it_is_no_difference_that_somebody_else_has_set_a_field():
    assert contents.differences(contents.agreed([{"spec.a": "1"}]), {}, {"spec.a": "1", "spec.b": "2"}) == []
