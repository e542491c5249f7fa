"""killpoint's own watches miss nothing, or say so."""

import asyncio

import pytest
from command import FIXTURES, until

from killpoint.base import loop
from killpoint.base.errors import ApiError
from killpoint.install import manifests
from killpoint.kube import objects
from killpoint.kube.api import Api
from killpoint.testbed.observer import Observer


class Sink:
    def __init__(self):
        self.names, self.problems, self.changes = set(), [], []

    def observe(self, obj, deleted):
        self.names.add(objects.name(obj))
        if obj["kind"] == "ConfigMap" and not objects.is_namespace_default(obj):
            self.changes.append((objects.name(obj), "deleted" if deleted else obj.get("data")))

    def inconclusive(self, reason):
        self.problems.append(reason)


@pytest.fixture
def api(cluster):
    own = Api(cluster.api.aio.server, cluster.api.aio.tls, cluster.api.aio.headers)
    yield own
    own.close()


@pytest.fixture
def observer(api):
    yield (made := Observer(api.aio))
    loop.run(made.close())


def config(namespace, name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}}


def delay_watches(api, *, stale=""):
    """Returns what lets them open. The first on the kind `stale` asks for a version that is too old."""
    real, may_open, expiring = api.aio.watch, asyncio.Event(), {stale}

    async def watch(path, version, **query):
        await may_open.wait()
        if (plural := path.rpartition("/")[2]) in expiring:
            expiring.remove(plural)
            version = "1"
        async for event in real(path, version, **query):
            yield event

    async def release():
        may_open.set()

    api.aio.watch = watch
    return lambda: loop.run(release())


def test_what_is_made_between_the_list_and_the_watch_is_seen(api, observer, namespace):
    release = delay_watches(api)
    loop.run(observer.refresh())
    loop.run(observer.subscribe(namespace, sink := Sink()))
    api.delete(api.create(config(namespace, "brief")))
    assert not observer.open.is_set()
    release()
    until(lambda: observer.open.is_set() and "brief" in sink.names)
    assert sink.problems == []


def test_a_watch_that_expires_is_reported_and_goes_on(api, observer, cluster, namespace):
    cluster.install_crds(manifests.read(FIXTURES / "reference/crds.yaml", {}))  # a kind with no version 1
    release = delay_watches(api, stale="applications")
    loop.run(observer.refresh())
    loop.run(observer.subscribe(namespace, sink := Sink()))
    release()
    assert until(lambda: sink.problems) == ["the watch on applications expired, so the history has a gap"]
    later = {"apiVersion": "reference.killpoint.dev/v1", "kind": "Application", "spec": {}}
    api.create(config(namespace, "later") | later)
    until(lambda: "later" in sink.names)


def test_waiting_for_an_object_ends_with_its_change_or_with_the_time(api, namespace):
    made = api.create(config(namespace, "awaited"))
    assert not api.reaches(made, objects.labels, 0.1)

    async def change_meanwhile():
        waiting = asyncio.create_task(api.aio.reaches(made, objects.labels, 600))
        await api.aio.patch(made, {"metadata": {"labels": {"a": "b"}}})
        return await asyncio.wait_for(waiting, 30)

    assert loop.run(change_meanwhile())


def test_leases_are_watched(api, observer, namespace):
    loop.run(observer.refresh())
    loop.run(observer.subscribe(namespace, sink := Sink()))
    api.create(config(namespace, "lock") | {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"})
    until(lambda: "lock" in sink.names)


def test_trials_that_follow_a_namespace_get_what_is_there_and_each_change_once(api, observer, namespace):
    old = api.create(config(namespace, "old") | {"data": {"v": "1"}})
    loop.run(observer.refresh())
    loop.run(observer.subscribe("first", first := Sink()))
    loop.run(observer.subscribe("second", second := Sink()))
    for sink in (first, second, first):
        assert objects.uid(old) in map(objects.uid, loop.run(observer.follow(namespace, sink)))
        assert sink.changes == [("old", {"v": "1"})]

    async def claim(obj):
        observer.claim(objects.uid(obj), first)

    new = api.create(config(namespace, "new"))
    until(lambda: "new" in first.names)
    loop.run(claim(new))
    api.delete(new)
    until(lambda: ("new", "deleted") in second.changes)
    loop.run(observer.unsubscribe(second))
    api.delete(old)
    until(lambda: ("old", "deleted") in first.changes)
    assert second.changes == [("old", {"v": "1"}), ("new", None), ("new", "deleted")]
    assert first.changes == [*second.changes, ("old", "deleted")]


def test_a_watch_that_lags_behind_a_followed_namespace_shows_no_older_version(api, observer, namespace):
    release = delay_watches(api)
    loop.run(observer.refresh())
    loop.run(observer.subscribe("own", sink := Sink()))
    made = api.create(config(namespace, "a") | {"data": {"v": "1"}})
    api.patch(made, {"data": {"v": "2"}})
    loop.run(observer.follow(namespace, sink))
    api.patch(made, {"data": {"v": "3"}})
    release()
    until(lambda: ("a", {"v": "3"}) in sink.changes)
    assert sink.changes == [("a", {"v": "2"}), ("a", {"v": "3"})]


@pytest.mark.parametrize("name", ["team#1", "team?x=1", "team one+two", "team,a=b\\c", "team:équipe"])
def test_a_name_that_needs_escaping_names_that_object_alone(api, namespace, name):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"}
    neighbour, made = (api.create(config(namespace, each) | role) for each in ("team", name))
    assert objects.uid(api.get(made)) == objects.uid(made)
    api.patch(made, {"metadata": {"labels": {"a": "b"}}})
    # With no answer from the watch, `reaches` would take all its time.
    assert loop.run(asyncio.wait_for(api.aio.reaches(made, objects.labels, 600), 30))
    assert api.delete(made)
    assert not api.exists(made)
    assert api.get(neighbour) == neighbour


def test_a_percent_sign_in_a_name_is_not_an_escape(api, namespace):
    made = api.create(config(namespace, "team"))
    with pytest.raises(ApiError, match="may not contain '%'"):
        api.delete(config(namespace, "te%61m"))
    assert api.exists(made)
