"""killpoint's own watches miss nothing, or say so."""

import asyncio

import pytest
from command import FIXTURES, until

from killpoint.base import documents, loop
from killpoint.kube import objects
from killpoint.kube.api import Api
from killpoint.testbed.observer import Observer


class Sink:
    def __init__(self):
        self.names, self.doubts = set(), []

    def observe(self, obj, deleted):
        self.names.add(objects.name(obj))

    def doubt(self, reason):
        self.doubts.append(reason)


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

    async def watch(path, version):
        await may_open.wait()
        if (plural := path.rpartition("/")[2]) in expiring:
            expiring.remove(plural)
            version = "1"
        async for event in real(path, version):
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
    assert sink.doubts == []


def test_a_watch_that_expires_is_a_doubt_and_goes_on(api, observer, cluster, namespace):
    cluster.install_crds(documents.manifests(FIXTURES / "reference/crds.yaml"))  # a kind with no version 1
    release = delay_watches(api, stale="applications")
    loop.run(observer.refresh())
    loop.run(observer.subscribe(namespace, sink := Sink()))
    release()
    assert until(lambda: sink.doubts) == ["the watch on applications expired, so the history has a gap"]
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
