"""What a history keeps of an object: its shape, its allowed fields, and keyed digests of the rest."""

import base64
import contextlib
import hashlib
import json
import os
import re
import secrets
from typing import Any

import yaml

from killpoint.base import limits, redact
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model import allowed_fields
from killpoint.model.allowed_fields import Table, Test
from killpoint.model.job import Job

COMMANDS = ("command", "cleanup", "outcome")  # the keys of a job that hold one

_KEY = secrets.token_bytes(32)
_DIGEST = re.compile(r"hidden:[0-9a-f]{16}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)")
# What a check looks for within a longer text. It follows the digest.
_IN_ANNOTATION = re.compile(r"placeholderTimeoutInSeconds=\d{1,6}")
_IN_STATE = re.compile(r"(?i)(failed|failure)\Z")
_EDIT = re.compile(r"\bedit=\w*:\s*(?=\{)")
_LONG_WORD = 8  # a variable set for the job is hidden from this length on, even if it reads as a word
_started: set[str] = set()
_whole: dict[tuple[str, str], Object] | None = None  # by UID and resource version


def digest(value: bytes) -> str:
    return "hidden:" + hashlib.blake2b(value, key=_KEY, digest_size=8).hexdigest()


def is_digest(value: object) -> bool:
    return isinstance(value, str) and value.startswith("hidden:")


def has_digest(text: str) -> bool:
    return bool(_DIGEST.search(text))


def without_digests(text: str) -> str:
    return _DIGEST.sub(redact.HIDDEN, text)


def commands(job: Job) -> dict[str, list[str]]:
    return {key: words for key in COMMANDS if (words := getattr(job, key, None))}


def _identity(job: Job) -> str:
    return digest(json.dumps([commands(job), job.env, job.images]).encode())


def has_started(job: Job) -> bool:
    """Whether this process runs the job, and did not only read it from a stored run."""
    return _identity(job) in _started


def learn_job(job: Job) -> None:
    """Learn what a subject is started with. It inherits this process's variables too."""
    redact.publish([job.subject, job.name, job.version, *job.env])
    if has_started(job):
        return
    for name, value in os.environ.items():
        if name != "PYTEST_CURRENT_TEST":  # a message has to be able to name the running test
            redact.learn_given(value, job.folder)
    for value in job.env.values():
        redact.learn_given(value, job.folder, is_secret=len(value) >= _LONG_WORD)
    for program, *arguments in (*commands(job).values(), *job.images.values()):
        redact.publish([program])
        for argument in arguments:
            redact.learn_given(argument, job.folder)
    _started.add(_identity(job))


def learn_manifest(obj: Any, kind: str = "") -> None:
    """Learn the values of an object or a patch that the server may refuse, and quote in its error."""
    if not isinstance(obj, dict):
        obj = {"": obj}
    group = str(obj.get("apiVersion", "")).rpartition("/")[0]
    Withholding("").patch(obj, f"{group}/{obj.get('kind', kind)}")


def keep_whole_objects() -> None:
    """From now on, and in memory only. It is for users' own checks, which may read any field."""
    global _whole
    if _whole is None:
        _whole = {}


def whole(obj: Object) -> Object:
    """A recorded object with its values, if this process has them."""
    return (_whole or {}).get((objects.uid(obj), objects.version(obj)), obj)


def without_edits(text: str) -> str:
    """Text that names faults, with only the allowed fields in the patch of each `edit=ROLE:JSON`."""
    if not (edit := _EDIT.search(text)):
        return text
    try:
        patch, end = json.JSONDecoder().raw_decode(text, edit.end())
    except (ValueError, RecursionError):
        return text[: edit.end()] + redact.HIDDEN
    kept = Withholding("").patch(patch)
    shown = json.dumps(kept, separators=(",", ":"))
    shown = text[edit.end() : end] if kept == patch else without_digests(shown)
    return text[: edit.end()] + shown + without_edits(text[end:])


class Withholding:
    """One for each trial."""

    def __init__(self, trial_id: str) -> None:
        self._trial_id = trial_id.encode()
        self._parts: dict[tuple[str, str], tuple[Any, Any]] = {}  # by UID and key: as seen, and as kept
        redact.publish([trial_id])

    def object(self, obj: Object) -> Object:
        kind, uid, kept = objects.group_kind(obj), objects.uid(obj), {}
        if _whole is not None:
            _whole[uid, objects.version(obj)] = obj
        for key, part in obj.items():
            last = self._parts.get((uid, key))
            if last is None or last[0] is not part:
                last = self._parts[uid, key] = part, self._part(kind, key, part)
            kept[key] = last[1]
        return kept

    def patch(self, patch: Object, kind: str = "") -> Object:
        """Of a merge patch. `kind` is as `objects.group_kind` gives it."""
        return {key: self._part(kind, key, part) for key, part in patch.items()}

    def _part(self, kind: str, key: str, part: Any) -> Any:
        if isinstance(part, dict) and kind in ("/Secret", "/ConfigMap"):
            redact.publish(map(str, part))
            if key == "binaryData" or (kind, key) == ("/Secret", "data"):
                return {name: self._encoded(value, kind == "/Secret") for name, value in part.items()}
            if key == "stringData":
                return {name: self._secret(value) for name, value in part.items()}
            if key == "data":
                return {name: self._file(value) for name, value in part.items()}
        return self._walk(part, allowed_fields.of_part(kind, key, part), key, 0)

    def _walk(self, value: Any, allowed: Table | Test | None, name: str, depth: int) -> Any:
        if value is None or isinstance(value, bool) or value == "":
            return value
        if depth > limits.DEPTH:
            return self._withheld(json.dumps(value, default=str, skipkeys=True), name)
        if isinstance(value, list):
            return [self._walk(item, allowed, name, depth + 1) for item in value]
        if isinstance(value, dict):
            return self._mapping(value, allowed if isinstance(allowed, dict) else {}, depth)
        text = str(value)
        if (callable(allowed) and allowed(text)) or _TIME.fullmatch(text):
            redact.publish([text])
            return value if isinstance(value, int | float) else text
        if isinstance(value, int) and len(text) > 6:  # Go prints a number from JSON as 8.0417e+10
            redact.learn(f"{text[0]}.{text[1:].rstrip('0')}")
        ending = _IN_STATE.search(text[-7:]) if callable(allowed) else None
        return self._withheld(text, name) + (f" {ending[0]}" if ending else "")

    def _mapping(self, value: Object, table: Table, depth: int) -> Object:
        if shaped := allowed_fields.by_shape(value):
            table = table | shaped
        kept = {}
        for raw_key, item in value.items():
            key = str(raw_key)
            if key == "annotations" and "labels" in table and isinstance(item, dict):
                kept[key] = {str(name): self._annotation(str(name), text) for name, text in item.items()}
                redact.publish(kept[key])
                continue
            allowed = table.get(key) or table.get("*") or allowed_fields.COUNTS.get(key)
            kept[key] = self._walk(item, allowed, key, depth + 1)
        redact.publish(kept)
        return kept

    def _annotation(self, key: str, value: Any) -> Any:
        ending = key.partition("/")[2]
        if ending == "task-groups" and isinstance(value, str):
            with contextlib.suppress(ValueError, RecursionError):
                return json.dumps(self._walk(json.loads(value), allowed_fields.TASK_GROUPS, key, 0))
        kept = self._walk(value, allowed_fields.ANNOTATIONS.get(ending), key, 0)
        timeout = _IN_ANNOTATION.search(value) if isinstance(value, str) else None
        return f"{kept} {timeout[0]}" if timeout else kept

    def _file(self, value: Any) -> Any:
        """A value of a ConfigMap. A pod's manifest stays one, as JSON."""
        if isinstance(value, str) and "containers" in value and (template := _pod_template(value)):
            redact.learn_random_parts(value)  # its comments
            return json.dumps(self._walk(template, None, "", 0))
        return self._walk(value, None, "", 1)

    def _secret(self, value: Any) -> Any:
        redact.learn(str(value), is_secret=True)
        return self._walk(value, None, "", 1)

    def _encoded(self, value: Any, is_secret: bool) -> Any:
        try:
            raw = base64.b64decode(value, validate=True)
        except (ValueError, TypeError):
            return self._secret(value)
        redact.learn(raw.decode(errors="replace"), is_secret=is_secret)
        redact.learn(value)
        return self._digest(raw)

    def _withheld(self, text: str, name: str) -> str:
        if name in ("image", "imageID"):
            redact.learn_random_parts(text)
        else:
            redact.learn(text, is_secret=name == "value" and len(text) >= _LONG_WORD)  # as in `env`
        return self._digest(text.encode(errors="surrogatepass"))

    def _digest(self, raw: bytes) -> str:
        return digest(raw.replace(self._trial_id, b"{id}") if self._trial_id else raw)


def _pod_template(text: str) -> Object | None:
    try:
        if limits.excess(yaml.parse(text, yaml.CSafeLoader)):
            return None
    except (yaml.YAMLError, ValueError):
        if not text.lstrip().startswith("{"):
            return None
    with contextlib.suppress(RecursionError):
        return objects.pod_template({"apiVersion": "v1", "kind": "ConfigMap", "data": {"": text}})
    return None
