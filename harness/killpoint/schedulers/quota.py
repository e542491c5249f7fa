"""What every trial's queue holds, and the second job that asks for all of it."""

from killpoint.api import Object

QUOTA = {"cpu": "32", "memory": "128Gi"}
PROBE = "killpoint-probe"


def whole_quota_pod() -> Object:
    """The spec of a pod that needs the whole quota."""
    container = {"name": "probe", "image": "probe", "resources": {"requests": dict(QUOTA)}}
    return {"restartPolicy": "Never", "containers": [container]}
