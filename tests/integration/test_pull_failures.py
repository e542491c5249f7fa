"""Which failed image pulls are worth waiting for. The test writes what a kubelet would."""

import pytest

from killpoint.kube import evidence, objects


def waiting_pod(api, namespace, reason):
    spec = {"nodeName": "no-kubelet", "containers": [{"name": "main", "image": "app"}]}
    metadata = {"generateName": "pod-", "namespace": namespace}
    pod = api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    state = {"waiting": {"reason": reason, "message": "no luck"}}
    status = {
        "name": "main",
        "image": "app",
        "imageID": "",
        "ready": False,
        "restartCount": 0,
        "state": state,
    }
    return api.patch(pod, {"status": {"containerStatuses": [status]}}, "status")


def report(api, pod, message, count, container="main"):
    namespace = objects.namespace(pod)
    about = objects.owner_reference(pod) | {
        "namespace": namespace,
        "fieldPath": f"spec.containers{{{container}}}",
    }
    metadata = {"generateName": "event-", "namespace": namespace}
    event = {"involvedObject": about, "reason": "Failed", "message": message, "count": count}
    api.create({"apiVersion": "v1", "kind": "Event", "metadata": metadata, **event})


@pytest.mark.parametrize("reason", ["ErrImagePull", "ImagePullBackOff"])
def test_a_pull_lasts_from_its_fourth_failure(cluster, namespace, reason):
    api = cluster.api
    pod, other = (waiting_pod(api, namespace, reason) for _ in range(2))
    report(api, other, 'Failed to pull image "app": 503', 9)
    report(api, pod, "Error: ImagePullBackOff", 9)
    report(api, pod, 'Failed to pull image "helper": 503', 3, "sidecar")
    report(api, pod, 'Failed to pull image "app": 503', 3)
    assert evidence.lasting_pull_failure(api, pod) is None
    report(api, pod, 'Failed to pull image "app": timeout', 1)
    assert evidence.lasting_pull_failure(api, pod) == "cannot pull its image app: no luck"


@pytest.mark.parametrize("reason", ["ErrImageNeverPull", "InvalidImageName"])
def test_what_the_kubelet_never_retries_lasts_at_once(cluster, namespace, reason):
    assert evidence.lasting_pull_failure(cluster.api, waiting_pod(cluster.api, namespace, reason))
