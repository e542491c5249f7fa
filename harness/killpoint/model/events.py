"""What can happen in a trial. Each event has its actor, and its time in seconds since the trial began."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, Field

from killpoint.kube.objects import Object

# Actors. Any name but these four is a process of the subject.
HARNESS, CLEANUP, OUTCOME, NEIGHBOUR = OTHER_ACTORS = ("killpoint", "cleanup", "outcome", "bystander")
SUBJECT = "subject"
# An installation's container is WORKLOAD/CONTAINER, and a job's has this prefix. `#2` marks a replica.
POD = "pod/"

# Marks that scenarios set and checks read. Each ends the phase of that name.
SETTLED, FINISHED, RECOVERED, END = "settled", "finished", "recovered", "end"
UPDATED, TIDIED = "updated", "tidied"  # a second update ends with `updated-2`


def phase_kind(name: str) -> str:
    return name.partition("-")[0]


def is_compared(phase: str) -> bool:
    """Whether the phase ends with a job that has to be as it is in the clean run."""
    return phase_kind(phase) in (SETTLED, UPDATED, FINISHED)


def title(actor: str) -> str:
    """Of any actor but the subject's own command."""
    return f"the {actor} command" if actor in OTHER_ACTORS else f"the container {actor.removeprefix(POD)}"


def target(resource: str, namespace: str, name: str) -> str:
    """The object that a request is about."""
    return f"{resource.partition('/')[0]} {namespace}/{name}"


class Event(BaseModel):
    wording: ClassVar[str] = ""  # for a report's timeline. It may name fields, {subject} and {object}

    at: float = 0
    actor: str = HARNESS


class Request(Event):
    type: Literal["request"] = "request"
    actor: str = SUBJECT
    verb: str
    resource: str  # or the path, where it names no resource
    kind: str = ""
    namespace: str = ""
    name: str = ""
    generate_name: str = ""
    alias: str = ""  # only a write that can be a step has one
    code: int | None = None  # the API server's answer; None if it gave none or was not asked
    refused: int | None = None  # what the proxy answered in its place; 0 for a dropped connection
    error: str = ""
    answered_at: float | None = None  # of a write that can be a step
    conditional: bool = False  # a write that names the version that it means to change
    streams_list: bool = False  # a watch that asks for all that exists first, in place of a list
    allows_stale: bool = False  # a read that an API server may answer from the past
    is_stale: bool = False  # and that was answered so
    elects_leader: bool = False
    is_upkeep: bool = False  # an installation writes what it keeps for itself
    uid: str = ""
    resource_version: str = ""

    @property
    def accepted(self) -> bool:
        return bool(self.alias) and self.code is not None and 200 <= self.code < 300

    @property
    def creates(self) -> bool:
        return self.code == 201 and self.accepted and "/" not in self.resource

    @property
    def reads_objects(self) -> bool:
        """Discovery and leader election are no part of a subject's reasoning about its job."""
        is_read = self.verb in ("get", "list") or self.streams_list
        return is_read and not self.resource.startswith("/") and not self.elects_leader

    @property
    def target(self) -> str:
        return target(self.resource, self.namespace, self.name or self.generate_name)

    @property
    def write(self) -> tuple[str, str, str, str]:
        return self.actor.partition("#")[0], self.verb, self.resource, self.alias


class Version(Event):
    """An object as a watch showed it."""

    type: Literal["version"] = "version"
    deleted: bool = False
    object: Object


class Start(Event):
    wording = "{subject} starts"
    type: Literal["start"] = "start"
    actor: str = SUBJECT


class Exit(Event):
    type: Literal["exit"] = "exit"
    actor: str = SUBJECT
    code: int
    killed: bool = False  # by the harness


class Output(Event):
    """What an actor has printed since its last such event."""

    type: Literal["output"] = "output"
    actor: str = SUBJECT
    text: str


class Mark(Event):
    type: Literal["mark"] = "mark"
    name: str
    seen: int  # how many versions had been observed
    reason: str = ""  # why the wait ended
    waited: float = 0  # idle seconds since the subject last got any further


class Lingering(Event):
    wording = "the job looks settled, and killpoint watches it for --patience"
    type: Literal["lingering"] = "lingering"
    seen: int


class FaultFired(Event):
    type: Literal["fault"] = "fault"
    index: int  # in the history's faults


class Inconclusive(Event):
    """It makes the trial inconclusive."""

    type: Literal["inconclusive"] = "inconclusive"
    reason: str
    explains_others: bool = False


class LeftNamespace(Event):
    """A first clean run needs more than its own namespace. It is given up, and played again cluster-wide."""

    type: Literal["left-namespace"] = "left-namespace"
    namespace: str


class Evidence(Event):
    """Where pods really run: the end of a container's log, or the namespace's Events."""

    type: Literal["evidence"] = "evidence"
    source: str
    text: str


class Remark(Event):
    """Something that the simulated cluster did or could not do, which the report repeats."""

    type: Literal["remark"] = "remark"
    text: str


class _About(Event):
    uid: str


class Root(_About):
    type: Literal["root"] = "root"


class Given(_About):
    """An object that is not the job's. An `input` is what an operator's manifest holds beside the roots."""

    type: Literal["given"] = "given"
    origin: Literal["setup", "neighbour", "cluster", "input", "harness"]


class OutsideOwner(_About):
    type: Literal["outside-owner"] = "outside-owner"
    namespace: str


class OwnerKind(Event):
    """A version and kind in an owner reference that the garbage collector can resolve."""

    type: Literal["owner-kind"] = "owner-kind"
    api_version: str
    kind: str
    served_kind: str
    namespaced: bool


class Intervention(_About):
    """The harness did something to one of the job's objects."""

    allows_rerun: ClassVar[bool] = True  # a subject is then right to make its workloads again

    seen: int = 0
    planned: bool = False  # it leaves the job comparable with the clean run's


class Deleted(Intervention):
    wording = "killpoint deletes {object}"
    type: Literal["deleted"] = "deleted"
    foreground: bool = False
    sent_at: float = 0


class Tidied(Intervention):
    wording = "killpoint tidies away {object}, which has finished"
    allows_rerun = False
    type: Literal["tidied"] = "tidied"


class PodFailed(Intervention):
    wording = "killpoint fails {object}"
    type: Literal["pod-failed"] = "pod-failed"


class PodCompleted(Intervention):
    wording = "killpoint completes {object}"
    allows_rerun = False
    type: Literal["pod-completed"] = "pod-completed"
    planned: bool = True


class CleanUpCompleted(Intervention):
    wording = "killpoint completes {object}, which was made for the deletion"
    allows_rerun = False
    type: Literal["clean-up-completed"] = "clean-up-completed"
    planned: bool = True


class Edited(Intervention):
    wording = "killpoint edits {object}"
    type: Literal["edited"] = "edited"
    patch: Object
    resource_version: str = ""


class Updated(Intervention):
    wording = "killpoint updates {object}: {fields}"
    allows_rerun = False  # the clean run shows how much of that an update takes
    type: Literal["updated"] = "updated"
    planned: bool = True
    fields: str
    resource_version: str


class EvictionBegan(Intervention):
    wording = "another job preempts {object}"
    type: Literal["eviction-began"] = "eviction-began"
    planned: bool = True


class EvictionEnded(_About):
    wording = "the other job leaves"
    type: Literal["eviction-ended"] = "eviction-ended"
    seen: int
    yielded: bool


class RootReplaced(_About):
    wording = "killpoint replaces the root {object}"
    type: Literal["root-replaced"] = "root-replaced"


class FinalizerAdded(_About):
    wording = "another controller puts its finalizer on {object}"
    type: Literal["finalizer-added"] = "finalizer-added"


class FinalizerRemoved(_About):
    wording = "that controller removes its finalizer from {object}"
    type: Literal["finalizer-removed"] = "finalizer-removed"


class GangCreated(_About):
    wording = "killpoint creates a gang"
    type: Literal["gang-created"] = "gang-created"
    members: list[str]
    tied: bool


class ExecutorCreated(_About):
    wording = "killpoint creates the executor {object}"
    type: Literal["executor-created"] = "executor-created"


class RootsDeleted(Event):
    wording = "the root is deleted, if there is one"
    type: Literal["roots-deleted"] = "roots-deleted"


class FinishBegan(Event):
    wording = "killpoint ends the pods whose end ends the job"
    type: Literal["finish-began"] = "finish-began"


class NamespaceDeleted(Event):
    wording = "killpoint deletes the job's namespace"
    type: Literal["namespace-deleted"] = "namespace-deleted"


class Unreached(Event):
    """This job does not have the phase that its scenario is there for."""

    wording = "{reason}"
    type: Literal["unreached"] = "unreached"
    reason: str


class Rewound(Event):
    wording = "its API server now shows the cluster as it was {moment}"
    type: Literal["rewound"] = "rewound"
    moment: str
    resource_version: str


class CaughtUp(Event):
    wording = "that API server catches up"
    type: Literal["caught-up"] = "caught-up"


class FlavorsRead(Event):
    wording = "killpoint reads the queue's flavors"
    type: Literal["flavors-read"] = "flavors-read"
    flavors: dict[str, Object | None]


class SchedulerRestarted(Event):
    wording = "{name} is restarted"
    type: Literal["scheduler-restarted"] = "scheduler-restarted"
    name: str


class WatchesDisrupted(Event):
    wording = "{fault} acts on the open watches ({count})"
    type: Literal["watches-disrupted"] = "watches-disrupted"
    fault: str
    count: int


class Probed(Event):
    """A second job asked for the whole queue. `control` is whether it started in a new queue."""

    type: Literal["probed"] = "probed"
    phase: str
    scheduler: str
    admitted: bool
    seconds: float
    control: bool


class Slowed(Event):
    wording = "the machine's load has made this wait longer"
    type: Literal["slowed"] = "slowed"
    seconds: float


AnyEvent = Annotated[
    (Request | Version | Start | Exit | Output | Mark | Lingering | FaultFired | Inconclusive | Evidence)
    | (Root | Given | OutsideOwner | OwnerKind | RootsDeleted | RootReplaced | FinishBegan | Unreached)
    | (Deleted | PodFailed | PodCompleted | Edited | EvictionBegan | EvictionEnded | WatchesDisrupted)
    | (FinalizerAdded | FinalizerRemoved | GangCreated | ExecutorCreated | FlavorsRead | SchedulerRestarted)
    | (Probed | Slowed | LeftNamespace | Remark | Updated | Tidied | NamespaceDeleted | Rewound | CaughtUp)
    | CleanUpCompleted,
    Field(discriminator="type"),
]
