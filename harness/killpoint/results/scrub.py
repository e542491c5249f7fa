"""Hides the secrets in a history or a report, and leaves all that checks read as it is."""

import json
from typing import Any

import yaml

from killpoint.base import limits, redact
from killpoint.base.redact import HIDDEN
from killpoint.base.secret_patterns import is_secret_name, is_value
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.history import History
from killpoint.results.models import Report

# What identifies, selects or places an object.
_KEPT = frozenset(
    {"apiVersion", "kind", "name", "generateName", "namespace", "uid", "resourceVersion", "creationTimestamp"}
    | {"deletionTimestamp", "labels", "ownerReferences", "finalizers", "selector", "nodeSelector", "nodeName"}
    | {"tolerations", "affinity", "schedulingGates", "phase", "admission"}
)
_FREE_FORM = frozenset({"data", "binaryData", "annotations"})  # their keys are the subject's to choose
_KEPT_ANNOTATIONS = ("/task-group-name", "/placeholder")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def report(report: Report) -> None:
    """In place, so that what is shown is what is stored. The rest of a report comes from stored histories."""
    values = redact.learnt()
    report.command = redact.command(report.command, values)
    report.errors = [redact.text(error, values) for error in report.errors]
    for trial in report.trials:
        if trial.reason and not trial.history:
            trial.reason = redact.text(trial.reason, values)


def history(history: History) -> History:
    """A copy that can be stored."""
    scrubber = _Scrubber(_values(history))
    redact.forget(history.namespace)
    text, job = scrubber.text, history.job
    changes = {
        "job": job.model_copy(
            update={
                "command": redact.command(job.command, scrubber.values),
                "cleanup": redact.command(job.cleanup, scrubber.values),
                "env": dict.fromkeys(job.env, HIDDEN),  # a replay reads it from the subject file again
                "faults": list(map(scrubber.fault, job.faults)),
            }
        ),
        "faults": [f.model_copy(update={"spec": scrubber.fault(f.spec)}) for f in history.faults],
        "requests": [
            r.model_copy(update={"error": text(r.error)}) if r.error else r for r in history.requests
        ],
        "versions": [v.model_copy(update={"object": scrubber.object(v.object)}) for v in history.versions],
        "actions": [
            a.model_copy(update={"detail": scrubber.walk(a.detail)}) if a.what == "edit" else a
            for a in history.actions
        ],
        "doubts": list(map(text, history.doubts)),
        "logs": {name: text(log) for name, log in history.logs.items()},
        "events": list(map(text, history.events)),
        "output": redact.text(history.output, scrubber.values),
    }
    return history.model_copy(update=changes)


def _values(history: History) -> set[str]:
    """What to hide wherever it recurs. A value that is also a name or a label cannot be kept secret."""
    values, public = redact.learnt(), {history.namespace}
    for obj in {objects.uid(version.object): version.object for version in history.versions}.values():
        public |= {objects.name(obj), *objects.labels(obj).values()}
        for container in obj.get("spec", {}).get("containers", ()) if objects.is_pod(obj) else ():
            values |= redact.found_in([*container.get("command", ()), *container.get("args", ())])
            for variable in container.get("env") or ():
                if is_secret_name(variable["name"]) and not variable.get("value", "/").startswith("/"):
                    values |= redact.forms(variable["name"], variable["value"].encode())
    return values - public


class _Scrubber:
    """Most of a history repeats, so each text and each unchanged part of an object is looked at once."""

    def __init__(self, values: set[str]) -> None:
        self.values = values
        self._texts: dict[str, str] = {}
        self._parts: dict[tuple[str, str], tuple[Any, Any]] = {}

    def object(self, obj: Object) -> Object:
        if objects.group_kind(obj) == "/Secret":
            return obj  # it was recorded with digests for values
        uid, result = objects.uid(obj), {}
        for key, value in obj.items():
            last = self._parts.get((uid, key))
            if last is None or last[0] != value:
                last = self._parts[uid, key] = value, self._field(key, value)
            result[key] = last[1]
        return result

    def fault(self, spec: str) -> str:
        return redact.text(spec, self.values) if "{" in spec else spec

    def walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.walk(item) for item in value]
        if not isinstance(value, dict):
            return value
        result = {key: self._field(str(key), item) for key, item in value.items()}
        if "value" in value and isinstance(value.get("name"), str):
            result["value"] = self._setting(value["name"], value["value"])
        elif value.get("kind") == "Secret":  # a manifest within another object
            for key in ("data", "stringData"):
                if isinstance(value.get(key), dict):
                    result[key] = dict.fromkeys(value[key], HIDDEN)
        return result

    def _field(self, key: str, value: Any) -> Any:
        if key in _KEPT:
            return value
        if key in _FREE_FORM and isinstance(value, dict):
            return {
                name: item if str(name).endswith(_KEPT_ANNOTATIONS) else self._setting(str(name), item)
                for name, item in value.items()
            }
        if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
            return redact.command(value, self.values)
        return self._setting(key, value)

    def _setting(self, name: str, value: Any) -> Any:
        if isinstance(value, str | int) and is_secret_name(name) and is_value(str(value)):
            # A template is judged, whatever it is called.
            return self.text(value) if isinstance(value, str) and _embedded(value, pod=True) else HIDDEN
        return self.walk(value)

    def text(self, text: str) -> str:
        if text not in self._texts:
            hidden = redact.text(text, self.values)
            # Checks parse a template or a list of task groups, so it has to stay well formed.
            if parsed := _embedded(text):
                try:
                    if (walked := self.walk(parsed)) != parsed or hidden != text:
                        hidden = json.dumps(walked, default=str, skipkeys=True)
                except (RecursionError, ValueError):
                    pass  # it contains itself, so it is only text
            self._texts[text] = hidden
        return self._texts[text]


def _embedded(text: str, *, pod: bool = False) -> Any:
    """The manifest or the task groups that a text holds, if it does."""
    signs = ("containers",) if pod else ("containers", "apiVersion", "minMember")
    parsed = None
    try:
        if text.lstrip().startswith(("{", "[")) and any(sign in text for sign in signs):
            parsed = json.loads(text)
        elif "containers:" in text and not limits.excess(yaml.parse(text, _LOADER)):
            parsed = yaml.load(text, _LOADER)
    except (ValueError, LookupError, RecursionError, yaml.YAMLError):
        return None
    return parsed if isinstance(parsed, dict | list) else None
