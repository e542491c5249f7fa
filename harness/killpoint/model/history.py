"""All that a trial recorded, and the questions that checks ask of it."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import wraps
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from killpoint.kube import objects, selectors
from killpoint.kube.objects import Object
from killpoint.model import events as e
from killpoint.model import naming
from killpoint.model.baseline import Baseline, Profile
from killpoint.model.job import Job
from killpoint.model.steps import Step

SCHEMA = 2
State = dict[str, Object]  # objects by UID
E = TypeVar("E", bound=e.Event)
T = TypeVar("T")

_YUNIKORN_PLACEHOLDER = ("internal.yunikorn.apache.org/placeholder", "yunikorn.apache.org/placeholder")


class PlannedFault(BaseModel):
    kind: str
    spec: str  # as `--faults` takes it
    step: int | None


class Attempt(NamedTuple):
    """One start of the subject that has ended."""

    start: e.Start
    exit: e.Exit
    failed: bool  # by its outcome command, if that was asked, and otherwise by its exit status


def _cached(method: Callable[["History"], T]) -> Callable[["History"], T]:
    """Until the history grows. Callers share the answer, and must not change it."""

    @wraps(method)
    def answer(history: "History") -> T:
        revision = history.revision
        if history.answers.get(method, (None,))[0] != revision:
            history.answers[method] = revision, method(history)
        found: T = history.answers[method][1]
        return found

    return answer


def _is_among(obj: Object, names: set[tuple[str, str, str]]) -> bool:
    own = (objects.name(obj), obj["metadata"].get("generateName"))
    return any((obj["kind"], objects.namespace(obj), name) in names for name in own)


@dataclass(kw_only=True)
class History:
    """How the trial was to be played, then its events in one order. Only the recorder adds to them."""

    schema: int = SCHEMA
    job: Job
    scenario: str
    namespace: str = ""  # and the trial's id
    schedulers: dict[str, str] = field(default_factory=dict)  # name to version
    profile: Profile = field(default_factory=Profile)
    plan: list[Step] = field(default_factory=list)  # the clean run's steps, then any behind a first fault
    baseline: Baseline | None = None  # None in a clean trial
    controls: list[Baseline] = field(default_factory=list)  # of trials that had only its edit or deletion
    faults: list[PlannedFault] = field(default_factory=list)
    shares: str = ""  # the trial whose events these are, if its own faults would give the same
    lingers: list[str] = field(default_factory=list)  # the phases that are watched for --patience
    events: list[e.AnyEvent] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.revision = 0
        self.answers: dict[object, tuple[int, Any]] = {}
        self._by_type: dict[type, list[Any]] = defaultdict(list)
        self._of_subject: dict[type, list[Any]] = defaultdict(list)
        for event in self.events:
            self._index(event)

    def append(self, event: e.AnyEvent) -> None:
        self.events.append(event)
        self._index(event)
        self.revision += 1

    def _index(self, event: e.Event) -> None:
        self._by_type[e.Intervention if isinstance(event, e.Intervention) else type(event)].append(event)
        # The writes of a job's pods are the subject's, but their starts and exits are not.
        is_of_pod = event.actor.startswith(e.POD) and not isinstance(event, e.Request)
        if event.actor not in e.OTHER_ACTORS and not is_of_pod:
            self._of_subject[type(event)].append(event)

    def of(self, kind: type[E]) -> list[E]:
        if issubclass(kind, e.Intervention):
            return [event for event in self._by_type[e.Intervention] if isinstance(event, kind)]
        return self._by_type[kind]

    def renamed(self, names: naming.Names) -> "History":
        """The same trial, with the aliases that these names give."""
        aliases, events = naming.Aliases(self.namespace, names), []
        for event in self.events:
            if isinstance(event, e.Request) and event.alias and event.actor not in e.OTHER_ACTORS:
                event = event.model_copy(update={"alias": aliases.of(event)})
                aliases.answered(event)
            events.append(event)
        return replace(self, profile=self.profile.model_copy(update={"names": names}), events=events)

    def before_faults(self) -> "History":
        """As far as it was a clean run."""
        first = min(self.fired().values(), default=float("inf"))
        return replace(self, faults=[], events=[event for event in self.events if event.at < first])

    # What the subject did

    @property
    def requests(self) -> list[e.Request]:
        return self._of_subject[e.Request]

    @property
    def starts(self) -> list[e.Start]:
        return self._of_subject[e.Start]

    @property
    def exits(self) -> list[e.Exit]:
        return self._of_subject[e.Exit]

    def attempts(self) -> list[Attempt]:
        found = []
        for actor in dict.fromkeys(start.actor for start in self.starts):
            starts = [start for start in self.starts if start.actor == actor]
            exits = (exit for exit in self.exits if exit.actor == actor)
            for number, (start, exit) in enumerate(zip(starts, exits, strict=False), 1):
                following = starts[number].at if number < len(starts) else float("inf")
                asked = [a for a in self.of(e.Exit) if a.actor == e.OUTCOME and exit.at <= a.at <= following]
                found.append(Attempt(start, exit, (asked[0] if asked else exit).code != 0))
        return found

    @_cached
    def writes(self) -> list[e.Request]:
        return [request for request in self.requests if request.alias and request.accepted]

    @_cached
    def writes_by_uid(self) -> dict[str, list[e.Request]]:
        found: dict[str, list[e.Request]] = {}
        for request in self.writes():
            found.setdefault(request.uid, []).append(request)
        return found

    @_cached
    def made(self) -> dict[str, e.Request]:
        """By UID, the request with which the subject created each object."""
        return {request.uid: request for request in self.writes() if request.creates}

    @_cached
    def steps(self) -> list[Step]:
        """The writes that the API server accepted, as a sweep numbers them."""
        found: list[Step] = []
        counts: Counter[object] = Counter()
        marks = self.of(e.Mark)
        adoptions = {
            (uid, next((objects.version(v.object) for v in life if objects.owners(v.object)), ""))
            for uid, life in self.lives().items()
            if not objects.owners(life[0].object)
        }
        for request in self.writes():
            stage = self.stage(request.at)
            counts[stage, request.write] += 1
            step = Step(
                number=len(found) + 1,
                actor=request.write[0],
                verb=request.verb,
                resource=request.resource,
                alias=request.alias,
                stage=stage,
                occurrence=counts[stage, request.write],
                phase=marks[stage].name if stage < len(marks) else "",
                creates=request.creates,
                adopts=(request.uid, request.resource_version) in adoptions,
            )
            found.append(step)
        return found

    def clean_steps(self) -> list[Step]:
        return [step for step in self.plan or self.steps() if not step.behind]

    @property
    def output(self) -> str:
        return "".join(
            each.text if each.actor == e.SUBJECT else f"[{e.title(each.actor)}]\n{each.text}"
            for each in self.of(e.Output)
        )

    # What the harness did

    @property
    def seconds(self) -> float:
        return self.events[-1].at if self.events else 0

    @property
    def problems(self) -> list[str]:
        found = self.of(e.Inconclusive)
        return [problem.reason for problem in [d for d in found if d.explains_others] or found]

    def fired(self) -> dict[int, float]:
        """By its index, when each fault fired."""
        return {fired.index: fired.at for fired in self.of(e.FaultFired)}

    def mark(self, name: str) -> e.Mark | None:
        return next((mark for mark in reversed(self.of(e.Mark)) if mark.name == name), None)

    def marks(self, *names: str) -> list[e.Mark]:
        return [mark for mark in self.of(e.Mark) if mark.name in names]

    def compared_marks(self) -> list[e.Mark]:
        return [mark for mark in self.of(e.Mark) if e.is_compared(mark.name)]

    @property
    def is_disturbed(self) -> bool:
        """Whether anything has happened that may crash an operator, which its Deployment would get over."""
        is_foreground = any(deletion.foreground for deletion in self.of(e.Deleted))
        return bool(self.fired() or is_foreground or self.of(e.Tidied) or self.of(e.NamespaceDeleted))

    def stage(self, at: float) -> int:
        return sum(mark.at < at for mark in self.of(e.Mark))

    def meddling(self, until: float) -> list[e.Intervention]:
        """What faults had done to the job's objects by then, so that it is no longer the clean run's job."""
        return [each for each in self.of(e.Intervention) if each.at <= until and not each.planned]

    # What the cluster held

    @property
    def versions(self) -> list[e.Version]:
        return self._by_type[e.Version]

    @property
    def roots(self) -> list[str]:
        return [root.uid for root in self.of(e.Root)]

    @_cached
    def all_lives(self) -> dict[str, list[e.Version]]:
        """By UID, the versions of each object."""
        lives: dict[str, list[e.Version]] = {}
        for version in self.versions[:]:
            lives.setdefault(objects.uid(version.object), []).append(version)
        return lives

    @_cached
    def given(self) -> dict[str, str]:
        """By UID, the origin of each object that is not the job's."""
        lives, made = self.all_lives(), self.made()
        given: dict[str, str] = {each.uid: each.origin for each in self.of(e.Given)}
        upkeep = {(r.kind, r.namespace, r.name or r.generate_name) for r in self.requests if r.is_upkeep}
        for uid, (first, *_) in lives.items():
            if uid not in made and (
                objects.is_namespace_default(first.object) or _is_among(first.object, upkeep)
            ):
                given.setdefault(uid, "cluster")
            elif self._survives(first.object):
                given.setdefault(uid, "survivor")
        if not self.job.is_operator and any(last.failed for last in self.attempts()[-1:]):
            # A client that was told that an object exists, and gave up, is right to leave it alone.
            given |= {
                uid: "survivor" for uid, r in made.items() if r.refused == 409 and uid not in self.roots
            }
        while more := {
            uid: given[owner["uid"]]
            for uid, life in lives.items()
            if uid not in given
            for owner in objects.owners(life[0].object)
            if owner["uid"] in given
            if uid not in made or (self.job.is_operator and given[owner["uid"]] == "neighbour")
        }:
            given |= more
        return given

    def _survives(self, obj: Object) -> bool:
        return any(
            obj["kind"] == kind
            and fnmatchcase(objects.name(obj), name.replace("{id}", self.namespace) or "*")
            and objects.uid(obj) not in self.roots
            for kind, _, name in (pattern.partition("/") for pattern in self.job.survivors)
        )

    @_cached
    def lives(self) -> dict[str, list[e.Version]]:
        """The versions of each of the job's objects."""
        given = self.given()
        return {uid: life for uid, life in self.all_lives().items() if uid not in given}

    def state(self, seen: int | None = None) -> State:
        """The job's objects that existed once `seen` versions had been observed."""
        last = {objects.uid(version.object): version for version in self.versions[:seen]}
        ours = self.lives()
        return {uid: version.object for uid, version in last.items() if uid in ours and not version.deleted}

    def before(self, write: e.Request) -> State:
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

    def alias(self, obj: Object) -> str:
        if request := self.made().get(objects.uid(obj)):
            return request.alias
        name = naming.of_object(obj, self.namespace)
        return naming.pattern_of(self.profile.names, name) or name

    def plays(self, obj: Object, role: str) -> bool:
        """Whether an object is a `root`, or has a role of the job."""
        if role == "root":
            return objects.uid(obj) in self.roots
        if objects.is_pod(obj) == (role == "template"):
            return False
        if any(objects.annotations(obj).get(key) == "true" for key in _YUNIKORN_PLACEHOLDER):
            return role == "placeholders"
        selector = getattr(self.job.roles, role)
        if selector is None and role == "finisher":
            is_named = self.job.roles.driver or not self.job.is_operator
            return self.plays(obj, "driver") if is_named else self._leads_work(obj)
        if selector is None:
            return role == "driver" and objects.uid(obj) in self.roots
        return selectors.matches(selector.replace("{id}", self.namespace), objects.labels(obj))

    def _leads_work(self, pod: Object) -> bool:
        """Whether a pod is meant to end, and does not work for another pod."""
        is_helper = self.plays(pod, "executors") or self.plays(pod, "placeholders")
        is_dependent = any(map(objects.is_pod, objects.owners(pod)))
        return pod["spec"].get("restartPolicy", "Always") != "Always" and not (is_helper or is_dependent)

    def with_role(self, state: State, role: str) -> list[Object]:
        return [obj for obj in state.values() if self.plays(obj, role)]
