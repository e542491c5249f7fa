"""Owner references, resolved as the garbage collector does it."""

import pytest
from histories import Recording

from killpoint.kube import objects
from killpoint.model import events as e
from killpoint.model import owners


def graph(t):
    return owners.Graph(t.history, t.history.state())


def doomed(t):
    return {objects.name(t.history.state()[uid]) for uid in graph(t).doomed()}


@pytest.mark.parametrize(
    ("kind", "metadata", "reference", "cause", "is_collected_at_once"),
    [
        ("Secret", {}, {}, None, False),
        ("Secret", {}, {"kind": "pod"}, None, False),
        ("Secret", {}, {"uid": "other"}, "wrong-uid", True),
        ("Secret", {}, {"name": "other"}, "wrong-uid", True),
        ("Secret", {}, {"kind": "Secret"}, "wrong-uid", True),
        ("Secret", {"namespace": "other"}, {}, "wrong-namespace", True),
        ("Secret", {}, {"apiVersion": "v2"}, "unknown-owner-kind", False),
        ("Secret", {}, {"kind": "Pods"}, "unknown-owner-kind", False),
        ("ClusterRole", {}, {}, "wrong-scope", False),
    ],
)
def test_a_reference(kind, metadata, reference, cause, is_collected_at_once):
    t = Recording()
    t.record(e.OwnerKind(api_version="v1", kind="pod", served_kind="Pod", namespaced=True))
    root = t.create("Pod", "root")
    reference = objects.owner_reference(root) | reference
    child = t.create(kind, "child", metadata=metadata | {"ownerReferences": [reference]})

    assert (graph(t).flaw(child, reference) or [None])[0] == cause
    assert graph(t).owners(child) == ([] if cause else [root])
    assert ("child" in doomed(t)) == is_collected_at_once
    t.remove(root)
    assert ("child" in doomed(t)) == (is_collected_at_once or not cause)


def test_collection_goes_down_from_an_owner_that_is_being_deleted():
    t = Recording()
    root = t.create("ClusterRole", "root")
    pod = t.create("Pod", "grandchild", owner=t.create("Secret", "child", owner=root))
    t.create("Secret", "loose")
    assert (doomed(t), graph(t).live_pods()) == (set(), [pod])
    t.change(root, metadata={"deletionTimestamp": "2024-05-01T10:00:00Z"})
    assert (doomed(t), graph(t).live_pods()) == ({"root", "child", "grandchild"}, [])


def test_one_owner_that_stays_keeps_an_object():
    t = Recording()
    root, shared = t.create("Pod", "root"), t.given("Secret", "shared")
    t.create(
        "Secret", "child", metadata={"ownerReferences": list(map(objects.owner_reference, (root, shared)))}
    )
    t.remove(root)
    assert doomed(t) == set()
    t.remove(shared)
    assert doomed(t) == {"child"}


@pytest.mark.parametrize(("home", "goes"), [("", set()), ("other", {"child"})])
def test_an_owner_outside_the_trial_counts_unless_it_is_in_another_namespace(home, goes):
    t = Recording()
    t.record(e.OutsideOwner(uid="outside", namespace=home))
    reference = {"apiVersion": "v1", "kind": "Secret", "name": "a", "uid": "outside"}
    t.create("Secret", "child", metadata={"ownerReferences": [reference]})
    assert doomed(t) == goes


def test_a_namespace_of_the_job_takes_its_contents_with_it():
    t = Recording()
    home = t.create("Namespace", "home")
    inside = t.create("Secret", "inside", metadata={"namespace": "home"})
    assert (graph(t).ancestors(inside), doomed(t)) == ({objects.uid(home)}, set())
    t.remove(home)
    assert doomed(t) == {"inside"}


def test_a_cycle_stays_and_is_blamed_but_not_what_hangs_from_it():
    t = Recording()
    a = t.create("Secret", "a")
    b = t.create("Secret", "b", owner=a)
    a, below = t.adopt(a, b), t.create("Secret", "below", owner=b)
    assert doomed(t) == set()
    assert graph(t).sources([a, b, below]) == [a, b]


@pytest.mark.parametrize(
    ("then", "words"),
    [
        (lambda t, obj, root: None, "at step 1 with no owner and never gets one"),
        (lambda t, obj, root: t.delete(obj), "deleted only at step 3"),
        (lambda t, obj, root: t.adopt(obj, root), "a later write took the reference away"),
    ],
)
def test_how_an_object_came_to_have_no_owner(then, words):
    t = Recording()
    secret = t.create("Secret", "a")
    then(t, secret, t.create("Pod", "root"))
    assert words in owners.birth(t.history, secret)
