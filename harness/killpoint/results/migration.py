"""Turns a history of schema 1 into one of today's."""

import heapq
import re
from typing import Any

from killpoint.kube import objects
from killpoint.model import events as e
from killpoint.model import naming
from killpoint.model.history import SCHEMA
from killpoint.model.waiting import Reason

Data = dict[str, Any]

# Schema 1 guessed the random parts of a name by their looks, and its aliases are in known-failures files.
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-z])[a-z\d]{5,}|\d{6,}|[a-f]{8,}|[bcdfghj-np-tv-xz]{5}")
_NUMBERED = re.compile(r"(?=.*[g-z])(?=.*[aeiouy])[a-z]+\d{1,2}")
_PLACEHOLDER = re.compile(r"(Pod/tg-.+-)[a-z\d]{10}")
_ACTIONS = {
    "delete": "deleted",
    "fail": "pod-failed",
    "edit": "edited",
    "evict": "eviction-began",
    "end-eviction": "eviction-ended",
    "recreate": "root-replaced",
    "add-finalizer": "finalizer-added",
    "remove-finalizer": "finalizer-removed",
    "create-gang": "gang-created",
    "create-executor": "executor-created",
    "delete-root": "roots-deleted",
    "finish": "finish-began",
    "read-flavors": "flavors-read",
    "restart-scheduler": "scheduler-restarted",
    "start": "start",
    "slowed": "slowed",
}


def guessed_alias(name: str) -> str:
    """The alias that schema 1 gave to `Kind/name`."""
    placeholder = _PLACEHOLDER.fullmatch(name)
    kind, *parts = naming.parts(f"{placeholder[1]}*" if placeholder else name)
    return kind + "".join("*" if _RANDOM.fullmatch(p) and not _NUMBERED.fullmatch(p) else p for p in parts)


def history(old: Data) -> Data:
    new = {key: old[key] for key in ("scenario", "namespace", "schedulers", "faults") if key in old}
    baseline = old.get("baseline") or {"ends": {e.SETTLED: {"made": old.get("expected", [])}}}
    events = _events(old)
    return new | {
        "schema": SCHEMA,
        "job": old["job"] | {"settle": old["settle"], "timeout": old["timeout"]},
        "profile": {"names": _names(old), "roots": list(filter(None, [old.get("root_alias")]))},
        "plan": _plan(old.get("plan", [])),
        "baseline": baseline | {"is_never_quiet": old.get("restless", False)} if old.get("faults") else None,
        "events": events,
    }


def _plan(steps: list[Data]) -> list[Data]:
    """The first histories counted a write through the whole trial, and had no stages."""
    phases = list(dict.fromkeys(step["phase"] for step in steps))
    plan: list[Data] = []
    for step in steps:
        stage = step["stage"] if step.get("nth") else phases.index(step["phase"])
        alike = sum(
            all(other[k] == step[k] for k in ("verb", "resource", "alias", "phase")) for other in plan
        )
        plan.append(step | {"stage": stage, "occurrence": step.get("nth") or alike + 1})
    return plan


def _names(old: Data) -> naming.Names:
    names: naming.Names = {}
    for alias in (naming.base(step["alias"]) for step in old.get("plan", ())):
        # Examples of two lengths let a part of any length fit, when the trial is replayed.
        names[alias] = [alias.replace("*", part) for part in ("x", "xx")] if "*" in alias else []
    for version in old.get("versions", ()):
        name = naming.of_object(version["object"], old.get("namespace", ""))
        examples = names.setdefault(alias := guessed_alias(name), [])
        if alias != name and name not in examples:
            examples.append(name)
    return names


def _events(old: Data) -> list[Data]:
    end = old.get("seconds", 0)
    timeless: list[Data] = [
        *({"type": "root", "uid": uid} for uid in old.get("roots", ())),
        *({"type": "given", "uid": uid, "origin": "harness"} for uid in old.get("given", ())),
        *({"type": "outside-owner", "uid": u, "namespace": n} for u, n in old.get("outsiders", {}).items()),
        *_owner_kinds(old),
    ]
    fired = [(index, fault.get("fired_at")) for index, fault in enumerate(old.get("faults", ()))]
    timed = heapq.merge(
        *(
            [each | {"type": kind} for each in old.get(f"{kind}s", ())]
            for kind in ("version", "request", "exit")
        ),
        filter(None, (_action(action, old) for action in old.get("actions", ()))),
        ({"type": "fault", "index": index, "at": at} for index, at in fired if at is not None),
        key=lambda event: event["at"],
    )
    logs = old.get("logs", {}) | ({"Events": "\n".join(old["events"])} if old.get("events") else {})
    last = [
        *({"type": "inconclusive", "reason": reason} for reason in old.get("doubts", ())),
        *({"type": "evidence", "source": source, "text": text} for source, text in logs.items()),
        {"type": "output", "text": old.get("output", "")},
    ]
    return [*timeless, *timed, *(event | {"at": end} for event in last)]


def _owner_kinds(old: Data) -> list[Data]:
    scopes = old.get("namespaced", {})
    named = {
        (owner["apiVersion"], owner["kind"]): scopes[objects.group_kind(owner)]
        for version in old.get("versions", ())
        for owner in objects.owners(version["object"])
        if objects.group_kind(owner) in scopes
    }
    return [
        {"type": "owner-kind", "api_version": version, "kind": kind, "served_kind": kind, "namespaced": scope}
        for (version, kind), scope in named.items()
    ]


def _action(action: Data, old: Data) -> Data | None:
    what, detail = action["what"], action.get("detail", {})
    event: Data = action | detail
    if detail.get("mark"):
        since = max(
            (a["at"] for a in old["actions"] if a["at"] < action["at"] and "mark" in a["detail"]), default=0
        )
        restless = any(a["what"] == "restless" and since < a["at"] <= action["at"] for a in old["actions"])
        reason = Reason.NEVER_QUIET if restless else ""
        return event | {"type": "mark", "name": what, "reason": reason, "waited": old["settle"]}
    match what:
        case "probe" | "probe-finished":
            return (
                {"control": False}
                | event
                | {"type": "probed", "phase": e.END if what == "probe" else e.FINISHED}
            )
        case "hold-watch" | "drop-watch" | "expire-watch":
            return event | {"type": "watches-disrupted", "fault": what, "count": detail["watches"]}
        case "unreached":
            return event | {"type": "unreached", "reason": "no pod runs whose end would end the job"}
        case "complete":
            return event | {"type": "pod-completed", "planned": True}
        case "cleanup" if detail["status"] is not None:
            return event | {"type": "exit", "actor": e.CLEANUP, "code": detail["status"]}
        case "cleanup" | "restless":
            return None
    return event | {"type": _ACTIONS[what]}
