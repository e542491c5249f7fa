"""Leaving the cluster as a trial found it."""

import contextlib
import time
from typing import TYPE_CHECKING

from killpoint.base import loop, polling
from killpoint.base.errors import ApiError, KillpointError
from killpoint.kube import evidence, objects
from killpoint.kube.objects import Object
from killpoint.model.events import Evidence, Inconclusive
from killpoint.node import autoscaler
from killpoint.trial.waiter import CLUSTER_SECONDS

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial

_LOGGED_PODS = 8
_RETRY_SECONDS = 0.5


def keep_logs(trial: "Trial") -> None:
    """Whether the trial fails is known only when its pods are gone."""
    if (cluster := trial.testbed.cluster).has_pod_logs:
        pods = [
            p
            for p in trial.recorder.alive()
            if objects.is_pod(p) and not trial.history.plays(p, "placeholders")
        ]
        for source, text in evidence.pod_logs(cluster.api, pods[:_LOGGED_PODS], lines=50).items():
            trial.recorder.record(Evidence(source=source, text=text))


def stop_recording(trial: "Trial") -> None:
    cluster, recorder = trial.testbed.cluster, trial.recorder
    recorder.resolve_owners(cluster.api.aio.resources)
    pods = (version.object for version in list(recorder.latest.values()) if objects.is_pod(version.object))
    for remark in filter(None, map(autoscaler.remark, pods)):
        recorder.remark(remark)
    recorder.close()
    keep_logs(trial)
    if cluster.has_pod_logs:
        lines = evidence.events(cluster.api, trial.history.namespace, most=100)
        recorder.record(Evidence(source="Events", text="\n".join(lines)))


def _leftovers(trial: "Trial") -> list[Object]:
    given, kept = trial.history.given(), {*map(objects.uid, trial.sandbox.queues), *trial.outside.originals}
    return [
        obj
        for obj in trial.recorder.alive()
        if not (objects.is_namespace_default(obj) or given.get(objects.uid(obj)) == "cluster")
        if objects.uid(obj) not in kept
    ]


def _restore(trial: "Trial") -> bool:
    loop.run(trial.outside.restore())
    return True


def clean_up(trial: "Trial") -> None:
    testbed, recorder = trial.testbed, trial.recorder
    deadline = time.monotonic() + CLUSTER_SECONDS
    discarded: set[tuple[str, str]] = set()  # the watches may have yet to show it
    try:
        if testbed.tidy and trial.outside.originals:  # first, since the job may have made itself their owner
            polling.until(
                lambda: _restore(trial), "what it changed was not put back", seconds=CLUSTER_SECONDS
            )
        # Controllers may make more while their parents are going. What is left goes with the run.
        while testbed.tidy and not testbed.cancelled.is_set():
            recorder.changed.clear()
            with contextlib.suppress(ApiError):  # the verdict is in, so a busy server is only tried again
                if not (remaining := _leftovers(trial)) and not trial.lag.is_behind():
                    return trial.sandbox.close()
                fresh = {(objects.uid(o), objects.version(o)): o for o in remaining}
                testbed.cluster.api.discard(o for key, o in fresh.items() if key not in discarded)
                discarded |= fresh.keys()
            if time.monotonic() > deadline or testbed.trouble():
                # Only what is outside the namespace can get in the way of another trial.
                for obj in (o for o in _leftovers(trial) if objects.namespace(o) != trial.history.namespace):
                    raise KillpointError(f"{objects.label(obj)} is still there")
                break
            if not recorder.changed.wait(_RETRY_SECONDS):
                discarded.clear()
    except KillpointError as error:
        recorder.record(Inconclusive(reason=f"cleaning up failed: {error}"))
    finally:
        loop.run(testbed.observer.unsubscribe(recorder))
    return None
