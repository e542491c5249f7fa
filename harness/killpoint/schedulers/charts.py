"""Each scheduler's official chart, and the values that make it behave as on the local cluster."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from killpoint.base.errors import UsageError
from killpoint.clusters.site import Site
from killpoint.kube.api import Object
from killpoint.schedulers import kueue, volcano, yunikorn

IMAGES = ("volcano", "volcano-controller-manager", "yunikorn", "kueue")
_SMALL = {"requests": {"cpu": "50m", "memory": "128Mi"}}  # the nodes' room is for the trials


@dataclass(frozen=True)
class Chart:
    namespace: str
    source: Callable[[str], list[str]]  # Helm's arguments for a version
    values: Callable[[Site, Mapping[str, str]], Object]  # given the quota of a queue


def images_of(scheduler: str, site: Site) -> dict[str, str]:
    return {name: image for name, image in site.image.items() if name.startswith(scheduler)}


def _split(image: str) -> tuple[str, str]:
    repository, _, tag = image.rpartition(":")
    return (repository, tag) if repository and "/" not in tag else (image, "latest")


def _image(site: Site, name: str) -> Object:
    own = (
        dict(zip(("repository", "tag"), _split(site.image[name]), strict=True)) if name in site.image else {}
    )
    return {"pullPolicy": "IfNotPresent", **own}


def _volcano(site: Site, quota: Mapping[str, str]) -> Object:
    basic: Object = {"image_pull_policy": "IfNotPresent"}
    registries = set()
    for name, key in (("volcano", "scheduler"), ("volcano-controller-manager", "controller")):
        registry = ""
        if name in site.image:
            repository, basic[f"{key}_image_tag_version"] = _split(site.image[name])
            first, _, rest = repository.partition("/")
            if rest and ("." in first or ":" in first or first == "localhost"):
                basic["image_registry"] = registry = first
                repository = rest
            basic[f"{key}_image_name"] = repository if rest else f"library/{repository}"
        registries.add(registry)
    if len(registries) > 1:
        raise UsageError("--image: Volcano's chart takes both of its images from one registry")
    custom = {
        "admission_enable": False,
        "scheduler_config_override": volcano.configuration(site),
        "scheduler_schedule_period": "100ms",
        "scheduler_log_level": 2,
        "controller_log_level": 2,
    }
    return {"basic": basic, "custom": custom}


def _yunikorn(site: Site, quota: Mapping[str, str]) -> Object:
    return {
        "embedAdmissionController": False,  # it would take over every pod
        "enableWebService": False,
        "image": _image(site, "yunikorn"),
        "resources": _SMALL,
        "yunikornDefaults": yunikorn.configuration(site, quota),
    }


def _kueue(site: Site, quota: Mapping[str, str]) -> Object:
    listeners = {"health": {"healthProbeBindAddress": ":8081"}, "webhook": {"port": 9443}}
    return {
        "controllerManager": {
            "manager": {"image": _image(site, "kueue"), "resources": _SMALL},
            # Trials keep the machine busy, and a slow answer is no reason to restart it.
            "livenessProbe": {"timeoutSeconds": 10},
            "readinessProbe": {"timeoutSeconds": 10, "initialDelaySeconds": 2, "periodSeconds": 2},
        },
        "managerConfig": {"controllerManagerConfigYaml": json.dumps(kueue.configuration(site) | listeners)},
    }


def _repository(name: str, url: str) -> Callable[[str], list[str]]:
    return lambda version: [name, f"--repo={url}", f"--version={version}"]


def _kueue_release(version: str) -> list[str]:
    return [f"https://github.com/kubernetes-sigs/kueue/releases/download/v{version}/kueue-{version}.tgz"]


CHARTS = {
    "volcano": Chart(
        "volcano-system", _repository("volcano", "https://volcano-sh.github.io/helm-charts"), _volcano
    ),
    "yunikorn": Chart(
        "yunikorn", _repository("yunikorn", "https://apache.github.io/yunikorn-release"), _yunikorn
    ),
    "kueue": Chart("kueue-system", _kueue_release, _kueue),
}
