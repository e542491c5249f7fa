"""All that a trial recorded. Times are seconds since the trial began."""

from collections import Counter
from fnmatch import fnmatchcase
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from killpoint.kube import objects, selectors
from killpoint.kube.objects import Object
from killpoint.model import steps
from killpoint.model.job import Job
from killpoint.model.steps import Step

State = dict[str, Object]  # objects by UID

# Marks that scenarios set and checks read.
SETTLED = "settled"
FINISHED = "finished"
RECOVERED = "recovered"
END = "end"

_YUNIKORN_PLACEHOLDER = ("internal.yunikorn.apache.org/placeholder", "yunikorn.apache.org/placeholder")


class Request(BaseModel):
    at: float
    verb: str
    resource: str  # or the path, where it names no resource
    kind: str = ""
    namespace: str = ""
    name: str = ""
    alias: str = ""  # only a write that can be a step has one
    code: int | None = None  # the API server's answer; None if it gave none or was not asked
    refused: int | None = None  # what the proxy answered in its place; 0 for a dropped connection
    error: str = ""
    conditional: bool = False  # a write that names the version that it means to change
    uid: str = ""
    resource_version: str = ""

    @property
    def accepted(self) -> bool:
        return bool(self.alias) and self.code is not None and 200 <= self.code < 300

    @property
    def creates(self) -> bool:
        return self.accepted and self.code == 201 and "/" not in self.resource

    @property
    def write(self) -> tuple[str, str, str]:
        return self.verb, self.resource, self.alias


class Version(BaseModel):
    at: float
    deleted: bool
    object: Object


class Action(BaseModel):
    """Something that the harness did, or a mark in the scenario."""

    at: float
    what: str
    seen: int  # how many versions had been observed
    uid: str = ""
    detail: dict[str, Any] = {}


class Exit(BaseModel):
    at: float
    code: int
    killed: bool  # by the harness


class FaultRecord(BaseModel):
    kind: str
    spec: str  # as `--faults` takes it
    step: int | None
    fired_at: float | None = None


class EndState(BaseModel):
    """What every clean run had at one mark. Objects are named by alias."""

    made: list[str]
    gone: list[str] = []  # what the subject had made, and was no longer there
    owners: dict[str, str] = {}  # of each in `made` that has one
    reports: dict[str, str] = {}  # what the root's status said


class Baseline(BaseModel):
    """What the clean runs agree on."""

    ends: dict[str, EndState] = {}  # by mark
    most: dict[str, int] = {}  # by alias, how many workloads there were
    placed: list[str] = []  # the aliases that carried the admitted flavor
    unmended: list[tuple[str, str]] = []  # the alias and cause of what stayed wrong at rest
    deletion_seconds: float | None = None  # None if the deletion never ended


class History(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    format: Literal[1] = Field(default=1, alias="schema")
    job: Job
    scenario: str
    namespace: str = ""
    schedulers: dict[str, str] = {}  # name to version
    settle: float
    timeout: float
    plan: list[Step] = []  # the clean run's steps, then any that are behind a first fault
    baseline: Baseline | None = None  # where a check compares the trial with the clean run
    restless: bool = False  # the clean run's subject never went quiet
    expected: list[str] = []  # aliases of what the clean run's subject had made once settled
    root_alias: str = ""  # where the subject makes the root
    faults: list[FaultRecord] = []
    requests: list[Request] = []
    versions: list[Version] = []
    actions: list[Action] = []
    exits: list[Exit] = []
    roots: list[str] = []
    given: list[str] = []  # UIDs of what was there for the subject: setup objects, queues
    outsiders: dict[str, str] = {}  # owners from outside the trial: UID to namespace
    namespaced: dict[str, bool] = {}  # the scope of each served kind that an owner reference named
    doubts: list[str] = []  # each makes the trial inconclusive
    output: str = ""
    logs: dict[str, str] = {}  # where pods really run: the end of each container's, by `pod.container`
    events: list[str] = []
    seconds: float = 0

    def did(self, what: str) -> list[Action]:
        return [action for action in self.actions if action.what == what]

    def mark(self, what: str) -> Action | None:
        return next(reversed(self.did(what)), None)

    def stage(self, at: float) -> int:
        return sum(action.at < at for action in self.actions if action.detail.get("mark"))

    def meddling(self, until: float) -> list[Action]:
        """What faults had done to the job's objects by then, so that it is no longer the clean run's job."""
        return [
            action
            for action in self.actions
            if action.what in ("delete", "fail", "edit")
            and action.at <= until
            and not action.detail.get("planned")
        ]

    def clean_steps(self) -> list[Step]:
        return [step for step in self.plan or self.steps() if not step.behind]

    def lives(self) -> dict[str, list[Version]]:
        """The versions of each of the job's objects. What it was given, or is meant to leave, is left out."""
        lives: dict[str, list[Version]] = {}
        for version in self.versions:
            lives.setdefault(objects.uid(version.object), []).append(version)
        written = self.made()
        given = set(self.given) | {
            uid
            for uid, life in lives.items()
            if (uid not in written and objects.is_namespace_default(life[0].object))
            or self._survives(life[0].object)
        }
        if not self.job.is_operator and self.exits and self.exits[-1].code:
            # A client that was told that an object exists, and gave up, is right to leave it alone.
            given |= {uid for uid, r in written.items() if r.refused == 409 and uid not in self.roots}
        while more := {
            uid
            for uid, life in lives.items()
            if uid not in given
            and uid not in written
            and any(owner["uid"] in given for owner in objects.owners(life[0].object))
        }:
            given |= more
        return {uid: life for uid, life in lives.items() if uid not in given}

    def _survives(self, obj: Object) -> bool:
        return any(
            obj["kind"] == kind
            and fnmatchcase(objects.name(obj), name.replace("{id}", self.namespace) or "*")
            and objects.uid(obj) not in self.roots
            for kind, _, name in (pattern.partition("/") for pattern in self.job.survivors)
        )

    def state(self, seen: int | None = None) -> State:
        """The job's objects that existed once `seen` versions had been observed."""
        ours = self.lives()
        last = {objects.uid(version.object): version for version in self.versions[:seen]}
        return {uid: version.object for uid, version in last.items() if uid in ours and not version.deleted}

    def made(self) -> dict[str, Request]:
        """By UID, the request with which the subject created each object."""
        # Every look calls this and `writes`, so a plain field rules out the reads before the property does.
        return {r.uid: r for r in self.requests if r.code == 201 and r.creates}

    def alias(self, obj: Object) -> str:
        uid = objects.uid(obj)
        for request in (r for r in self.requests if r.uid == uid and r.creates):
            return request.alias
        prefix = obj["metadata"].get("generateName")
        return steps.pattern(obj["kind"], f"{prefix}*" if prefix else objects.name(obj), self.namespace)

    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.alias and request.accepted]

    def before(self, write: Request) -> State:
        """What existed when a write arrived. Watches lag, so the order is etcd's where it is known."""
        last = {
            objects.uid(version.object): version
            for version in self.versions
            if (
                int(objects.version(version.object)) < int(write.resource_version)
                if write.resource_version
                else version.at <= write.at
            )
        }
        return {uid: version.object for uid, version in last.items() if not version.deleted}

    def steps(self) -> list[Step]:
        """The writes that the API server accepted, as a sweep numbers them."""
        found: list[Step] = []
        counts: Counter[object] = Counter()
        marks = [action for action in self.actions if action.detail.get("mark")]
        adoptions = {
            (uid, next((objects.version(v.object) for v in life if objects.owners(v.object)), ""))
            for uid, life in self.lives().items()
            if not objects.owners(life[0].object)
        }
        for request in self.writes():
            stage = sum(mark.at < request.at for mark in marks)
            counts.update([request.write, (stage, request.write)])
            found.append(
                Step(
                    number=len(found) + 1,
                    verb=request.verb,
                    resource=request.resource,
                    alias=request.alias,
                    occurrence=counts[request.write],
                    phase=next((mark.what for mark in marks if mark.at >= request.at), ""),
                    creates=request.creates,
                    adopts=(request.uid, request.resource_version) in adoptions,
                    stage=stage,
                    nth=counts[stage, request.write],
                )
            )
        return found

    def plays(self, obj: Object, role: str) -> bool:
        """Whether an object is the `root`, or plays a role of the job."""
        if role == "root":
            return objects.uid(obj) in self.roots
        if objects.is_pod(obj) == (role == "template"):
            return False
        if any(objects.annotations(obj).get(key) == "true" for key in _YUNIKORN_PLACEHOLDER):
            return role == "placeholders"
        selector = getattr(self.job.roles, role)
        if selector is None and role == "finisher":
            return self.plays(obj, "driver")
        if selector is None:
            return role == "driver" and objects.uid(obj) in self.roots
        return selectors.matches(selector.replace("{id}", self.namespace), objects.labels(obj))

    def cast(self, state: State, role: str) -> list[Object]:
        return [obj for obj in state.values() if self.plays(obj, role)]
