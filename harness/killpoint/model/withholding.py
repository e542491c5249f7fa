"""What a history keeps of an object."""

import base64
import hashlib
import secrets

from killpoint.base import redact
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.job import Job

_KEY = secrets.token_bytes(16)


def is_digest(value: object) -> bool:
    return isinstance(value, str) and value.startswith("hidden:")


def learn_job(job: Job) -> None:
    redact.learn_job([*job.command, *job.cleanup], job.env)


def _digests(values: dict[str, str]) -> dict[str, str]:
    return {
        key: "hidden:" + hashlib.blake2s(value.encode(), key=_KEY, digest_size=4).hexdigest()
        for key, value in values.items()
    }


class Withholding:
    """One for each trial."""

    def __init__(self, trial_id: str, *, is_clean: bool) -> None:
        # A fault can stop the subject before it stores what it has printed, so a clean trial's are kept.
        self._scope = redact.WHOLE_RUN if is_clean else trial_id

    def object(self, obj: Object) -> Object:
        if objects.group_kind(obj) != "/Secret":
            return obj
        for key, value in (obj.get("data") or {}).items():
            redact.learn(key, base64.b64decode(value or ""), self._scope)
        # kubectl apply keeps a copy of the values in an annotation.
        metadata = obj["metadata"] | {"annotations": _digests(objects.annotations(obj))}
        return obj | {"metadata": metadata, "data": _digests(obj.get("data") or {})}

    def patch(self, patch: Object) -> Object:
        """Of a merge patch that a fault applied."""
        return patch
