"""Placeholders: ours on the default scheduler, and the release of YuniKorn's.

Nothing is remembered. A gang is worked out from its pods each time, so recovery is no special case.
"""

import json

from killpoint_reference import manifests
from killpoint_reference.api import Api
from killpoint_reference.errors import Error
from killpoint_reference.objects import (
    APP_ID,
    GROUP,
    ROLE,
    Object,
    annotation,
    deleting,
    ended,
    label,
    owned_by,
    with_role,
)

TASK_GROUPS = f"{GROUP}/task-groups"
TASK_GROUP_NAME = f"{GROUP}/task-group-name"


class Gangs:
    def __init__(self, api: Api) -> None:
        self.api = api

    def reconcile(self, pods: list[Object]) -> None:
        """`pods` are all those of one app id, in any order."""
        members = [pod for pod in pods if label(pod, ROLE) != "placeholder"]
        placeholders = with_role(pods, "placeholder")
        driver = self.originator(members)
        if driver is None or deleting(driver):
            return  # the driver owns the placeholders, so the garbage collector takes them
        if not ended(driver):
            self.hold(driver, members, placeholders)
        elif not all(map(deleting, placeholders)):
            self.release(driver)

    def originator(self, members: list[Object]) -> Object | None:
        """The pod that carries the task groups. Neither list order nor age can tell: timestamps tie."""
        keys = TASK_GROUPS, f"{manifests.YUNIKORN}/task-groups"
        return next((pod for pod in members if any(annotation(pod, key) for key in keys)), None)

    def hold(self, driver: Object, members: list[Object], placeholders: list[Object]) -> None:
        """A group has numbered seats. Members fill the first ones, and placeholders the rest."""
        existing = {pod["metadata"]["name"]: pod for pod in placeholders}
        for group in _task_groups(driver):
            present = sum(annotation(pod, TASK_GROUP_NAME) == group["name"] for pod in members)
            for seat in range(group["minMember"]):
                name = f"{label(driver, APP_ID)}-placeholder-{group['name']}-{seat}"
                if seat >= present and name not in existing:
                    self.api.ensure(owned_by(driver, manifests.placeholder(name, driver, group)))
                elif seat < present and name in existing and not deleting(existing[name]):
                    self.api.delete(existing[name])

    def release(self, driver: Object) -> None:
        """One write, so no gang is ever left half released."""
        self.api.delete_all("Pod", f"{APP_ID}={label(driver, APP_ID)},{ROLE}=placeholder")


def _task_groups(driver: Object) -> list[Object]:
    shape = {"name": str, "minMember": int, "minResource": dict}
    try:
        groups = list(json.loads(annotation(driver, TASK_GROUPS) or "[]"))
        if all(isinstance(group[key], kind) for group in groups for key, kind in shape.items()):
            return groups
    except (ValueError, TypeError, KeyError):
        pass
    name = driver["metadata"]["name"]
    raise Error(f"{TASK_GROUPS} of pod {name} is not a JSON list of name, minMember and minResource")
