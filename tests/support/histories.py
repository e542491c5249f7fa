"""Histories written by hand, to test a check with no cluster.

A script is a function that says what happens in one trial:

    def leaks(t):
        t.create("Pod", "driver", root=True)
        t.create("ConfigMap", "settings")
        t.exit(0)
        t.end()

    assert causes(judged("garbage-collection", leaks)) == [("no-owner", "ConfigMap/settings")]

A script with a fault is compared with a clean one: `judged("progress", script, clean=other, rerun=True)`.
Further keywords are the job's. Nothing happens by itself, but for garbage collection at `end`.
"""

import random
from dataclasses import replace
from pathlib import Path

from killpoint.engine import baseline
from killpoint.kube import objects
from killpoint.model import events as e
from killpoint.model import naming
from killpoint.model.history import History, PlannedFault
from killpoint.model.job import Job
from killpoint.results import verdicts

OPERATOR = {"apply": Path("job.yaml")}  # as keywords for a job
_CLUSTER_SCOPED = ("Namespace", "Node", "ClusterRole")
_TICK = 0.01


def merged(old, patch):
    """As a JSON merge patch."""
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    both = old | {key: merged(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in both.items() if value is not None}


def running(*command):
    """The spec of a pod that has a node."""
    container = {"name": "main", "image": "busybox", "command": list(command)}
    return {"containers": [container], "nodeName": "node-1", "restartPolicy": "Never"}


class Recording:
    """One trial, whose subject has started. Methods take an object in any of its versions."""

    def __init__(self, run=0, **job):
        self.run = run  # the clean runs are 1, 2 and 3
        self.random = random.Random(run)
        self.id = f"kp-{self.random.getrandbits(32):08x}"
        self.now = 0.0
        job = Job(subject="subject", command=["subject"], folder=Path(), **job)
        self.history = History(job=job, scenario="lifecycle", namespace=self.id)
        self._aliases = naming.Aliases(self.id, {})
        self._live = {}
        self.start()

    def record(self, event):
        self.wait(_TICK)
        event.at = self.now
        self.history.append(event)
        return event

    def wait(self, seconds):
        self.now = round(self.now + seconds, 4)

    # The subject

    def start(self):
        self.record(e.Start())

    def say(self, text):
        self.record(e.Output(text=text + "\n"))

    def exit(self, code, *, outcome=None):
        self.record(e.Exit(code=code))
        if outcome is not None:
            self.outcome(outcome)

    def create(self, kind, name, *, root=False, owner=None, actor=e.SUBJECT, **fields):
        """A name that ends in `*` is a generateName."""
        obj = self._new(kind, name, owner, fields)
        self.write(
            "create", obj, actor=actor, code=201, generate_name=obj["metadata"].get("generateName", "")
        )
        if root:
            self.record(e.Root(uid=objects.uid(obj)))
        return self._store(obj)

    def patch(self, obj, *, actor=e.SUBJECT, **fields):
        old = self._live[objects.uid(obj)]
        new = merged(old, fields)
        self.write("patch", new if new == old else self._next(new), actor=actor)
        return old if new == old else self._store(new)

    def adopt(self, obj, owner):
        return self.patch(obj, metadata={"ownerReferences": [objects.owner_reference(owner)]})

    def delete(self, obj, *, actor=e.SUBJECT):
        self.write("delete", self._next(obj), actor=actor)
        self.remove(obj)

    def write(self, verb, obj, **request):
        """Only the request, for one that is refused or that no method above makes."""
        defaults = {
            "resource": obj["kind"].lower() + "s",
            "kind": obj["kind"],
            "namespace": objects.namespace(obj),
            "name": objects.name(obj),
            "uid": objects.uid(obj),
            "resource_version": objects.version(obj),
            "code": 200,
        }
        request = e.Request(verb=verb, **defaults | request)
        request.alias = self._aliases.of(request)
        self._aliases.answered(request)
        return self.record(request)

    # The harness and the cluster

    def given(self, kind, name, *, origin="setup", **fields):
        """An object that is not the job's."""
        obj = self._new(kind, name, None, fields)
        self.record(e.Given(uid=objects.uid(obj), origin=origin))
        return self._store(obj)

    def appear(self, kind, name, *, root=False, owner=None, **fields):
        """An operator's root, or what a controller makes."""
        obj = self._new(kind, name, owner, fields)
        if root:
            self.record(e.Root(uid=objects.uid(obj)))
        return self._store(obj)

    def change(self, obj, **fields):
        """As a controller does."""
        return self._store(self._next(merged(self._live[objects.uid(obj)], fields)))

    def remove(self, obj):
        self.record(e.Version(deleted=True, object=self._next(self._live.pop(objects.uid(obj)))))

    def fault(self, spec):
        self.history.faults.append(PlannedFault(kind=spec.partition("=")[0], spec=spec, step=None))
        self.record(e.FaultFired(index=len(self.history.faults) - 1))

    def kill(self, *, restart=False):
        self.fault("kill-after")
        self.record(e.Exit(code=-9, killed=True))
        if restart:
            self.start()

    def outcome(self, code):
        self.record(e.Exit(actor=e.OUTCOME, code=code))

    def mark(self, name, *, after=5, reason=""):
        self.wait(after)
        self.record(e.Mark(name=name, seen=len(self.history.versions), reason=reason, waited=after))

    def end(self):
        """The job settles, if it has not. Then its roots are deleted, and so is what has no owner left."""
        if not self.history.mark(e.SETTLED):
            self.mark(e.SETTLED)
        self.record(e.RootsDeleted())
        going = [self._live[uid] for uid in self.history.roots if uid in self._live]
        while going:
            for obj in going:
                self.remove(obj)
            owned = filter(objects.owners, self._live.values())
            going = [obj for obj in owned if not any(o["uid"] in self._live for o in objects.owners(obj))]
        self.mark(e.END)

    def _new(self, kind, name, owner, fields):
        metadata = {"name": name, "uid": f"{self.random.getrandbits(64):016x}"}
        if name.endswith("*"):
            suffix = "".join(self.random.choices("bcdfghjklmnpqrstvwxz2456789", k=5))
            metadata |= {"name": name[:-1] + suffix, "generateName": name[:-1]}
        if kind not in _CLUSTER_SCOPED:
            metadata["namespace"] = self.id
        if owner:
            metadata["ownerReferences"] = [objects.owner_reference(owner)]
        obj = {"apiVersion": "v1", "kind": kind, "metadata": metadata}
        if kind == "Pod":
            obj |= {"spec": running(), "status": {"phase": "Running"}}
        if kind not in {each.kind for each in self.history.of(e.OwnerKind)}:
            is_namespaced = kind not in _CLUSTER_SCOPED
            self.record(e.OwnerKind(api_version="v1", kind=kind, served_kind=kind, namespaced=is_namespaced))
        return self._next(merged(obj, fields))

    def _next(self, obj):
        return merged(obj, {"metadata": {"resourceVersion": str(len(self.history.versions) + 1)}})

    def _store(self, obj):
        obj = self._live[objects.uid(obj)] = self._next(obj)
        self.record(e.Version(object=obj))
        return obj


def played(script, run=0, **job):
    script(recording := Recording(run, **job))
    return recording.history


def clean_runs(script, **job):
    """Three of them, with the aliases that their names give."""
    runs = [played(script, run, **job) for run in (1, 2, 3)]
    names = naming.learn([baseline.names_in(run) for run in runs])
    return [run.renamed(names) for run in runs]


def compared(script, clean, **job):
    """A history that holds what a sweep learns from the clean runs."""
    runs = clean_runs(clean, **job)
    history = played(script, **job).renamed(runs[0].profile.names)
    return replace(history, plan=baseline.steps(runs)[0], baseline=baseline.learn(runs)[0])


def judged(checks, script, *, clean=None, id="trial", **job):
    """The trial's result, by a check or by several with commas between them."""
    history = compared(script, clean, **job) if clean else played(script, **job)
    return verdicts.judge(history, checks.split(","), [], id=id, suite="sweep")


def causes(result):
    return [(violation.cause, violation.alias) for violation in result.violations]
