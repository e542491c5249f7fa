"""Puts what `--install` names into a cluster."""

from collections.abc import Callable, Sequence
from pathlib import Path

from killpoint.base import polling
from killpoint.base.errors import ApiError, KillpointError, UsageError
from killpoint.clusters.base import Cluster
from killpoint.install import helm, installation
from killpoint.kube import objects
from killpoint.kube.objects import Object

_FIRST = ("Namespace", "CustomResourceDefinition")


def chart(cluster: Cluster, path: Path, values: Sequence[Path], check: Callable[[], None]) -> None:
    """With its hooks. `check` raises if there is no point in waiting for them."""
    arguments = ["install", *installation.chart_arguments(path, values), f"--kubeconfig={cluster.kubeconfig}"]
    arguments.append("--force-conflicts")  # on kind its definitions are still there from the last trial
    if not (done := helm.run(arguments, cluster.folder / "helm", check)).ok:
        raise KillpointError(f"Helm did not install {path.name}: {done.tail(4)}")


def _rank(obj: Object) -> int:
    """A workload needs its rights, and a webhook its workload."""
    if obj["kind"] in _FIRST:
        return 0
    return 3 if obj["kind"].endswith("WebhookConfiguration") else 1 + objects.is_workload(obj)


def manifests(cluster: Cluster, path: Path, found: Sequence[Object], check: Callable[[], None]) -> None:
    """An object whose kind or webhook is not yet served is tried again."""
    pending = sorted(found, key=_rank)
    for namespace in {objects.namespace(obj) for obj in pending} - {""}:
        cluster.create_namespace(namespace)

    def put(obj: Object) -> None:
        if cluster.api.resource(obj["apiVersion"], obj["kind"]).namespaced:
            obj["metadata"]["namespace"] = objects.namespace(obj) or installation.NAMESPACE
        (cluster.api.apply if obj["metadata"].get("name") else cluster.api.create)(obj)

    kinds = {obj["spec"]["names"]["kind"] for obj in found if obj["kind"] == _FIRST[1] and "spec" in obj}

    def put_all() -> bool:
        errors = []
        for obj in list(pending):
            try:
                put(obj)
                pending.remove(obj)
            except ApiError as error:
                is_early = error.code == 404 and obj["kind"] in kinds
                if (400 <= error.code < 500 and not is_early) or "typed patch" in str(error):
                    advice = ". Give its definition with --crd" if "has no kind" in str(error) else ""
                    raise UsageError(
                        f"{path}: the cluster refused its {obj['kind']}: {error}{advice}"
                    ) from error
                errors.append(error)
        if errors:
            raise errors[0]
        return True

    polling.until(put_all, f"{path.name} was not installed", check=check)
