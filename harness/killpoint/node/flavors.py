"""The kinds of tainted node. Only a pod that was given a flavor can run on its node."""

from killpoint.kube.api import Object

FLAVORS = ("small", "large")
LABEL = "killpoint.dev/flavor"


def labels(flavor: str) -> dict[str, str]:
    return {LABEL: flavor}


def taint(flavor: str) -> Object:
    return {"key": LABEL, "value": flavor, "effect": "NoSchedule"}


def toleration(flavor: str) -> Object:
    return {**taint(flavor), "operator": "Equal"}
