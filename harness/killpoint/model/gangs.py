"""Gangs, as pods describe them: YuniKorn's keys, under any prefix."""

import json
from collections.abc import Mapping

from killpoint.kube import objects
from killpoint.kube.objects import Object


def _ending(values: Mapping[str, str], suffix: str) -> str:
    return next((value for key, value in values.items() if key.endswith(suffix)), "")


def application(pod: Object) -> str:
    return _ending(objects.labels(pod), "/app-id")


def task_group(pod: Object) -> str:
    return _ending(objects.annotations(pod), "/task-group-name")


def task_groups(driver: Object) -> dict[str, int]:
    """How many members each group needs. Empty if the driver does not say, or not legibly."""
    try:
        groups = json.loads(_ending(objects.annotations(driver), "/task-groups"))
        return {str(group["name"]): int(group["minMember"]) for group in groups}
    except (ValueError, KeyError, TypeError):
        return {}
