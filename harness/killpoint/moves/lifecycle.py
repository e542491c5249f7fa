"""Moves of a job's life: start, settle, delete, collect."""

from collections.abc import Iterable
from dataclasses import dataclass

from killpoint import diagnosis, objects, owners, roots
from killpoint.checks import owner_references
from killpoint.clusters.flavors import FLAVORS
from killpoint.errors import UsageError
from killpoint.history import END, SETTLED, State
from killpoint.moves import cleanup
from killpoint.objects import Object
from killpoint.sandbox import Sandbox
from killpoint.schedulers.base import Scheduler
from killpoint.trial import PATIENCE, Trial, Unanswerable

# How long a subject must be idle to count as done. The clean run does not know what is still to come.
_CALM_CLEAN = 1.0
_CALM = 0.2
_PROBE_BESIDE_LEAK = 2.0


def come_to_rest(trial: Trial, phase: str) -> None:
    """Wait until the subject has taken this phase's steps, or has had its time, and is quiet."""
    history, subject = trial.history, trial.subject
    # A scheduler's writes differ from run to run, so they are not waited for.
    steps = [step for step in history.plan if step.phase == phase and trial.job.has_program]
    trial.wait(lambda _: not subject.running or all(map(trial.injector.took, steps)), history.settle)
    if subject.running:
        # With no driver to wait for, only a long silence shows that an operator is not between two steps.
        clean_calm = _CALM_CLEAN if trial.job.roles.driver else history.settle
        calm = min(_CALM if trial.faults else clean_calm, history.settle)
        trial.wait(lambda _: True, history.settle + (0 if trial.faults else 3 * calm), calm=calm)
    if trial.job.is_operator and not subject.running:
        raise Unanswerable(diagnosis.exited(history, trial.proxy.unauthorized))
    trial.catch_up()


def require_images(pods: Iterable[Object]) -> None:
    for pod in filter(objects.is_pod, pods):
        if problem := objects.pull_failure(pod):
            raise Unanswerable(
                f"a pod of the job {problem}. On kind, --kind-load copies one from this machine. "
                "`--cluster local` needs no image"
            )


def running(trial: Trial, state: State, role: str) -> bool:
    return any(objects.phase(pod) == "Running" for pod in trial.history.cast(state, role))


def _has_started(trial: Trial, state: State) -> bool:
    """Whether the driver runs, or has got as far as it will."""
    drivers = trial.history.cast(state, "driver")
    return running(trial, state, "driver") or any(
        objects.finished(p) or objects.pull_failure(p) for p in drivers
    )


@dataclass(frozen=True)
class Start:
    """Start the subject, and wait until an operator listens."""

    def play(self, trial: Trial) -> None:
        trial.subject.start()
        if trial.job.is_operator:
            trial.wait(lambda _: trial.subject.connected or not trial.subject.running, PATIENCE)
            if not trial.subject.running:
                raise Unanswerable(diagnosis.exited(trial.history, trial.proxy.unauthorized))


@dataclass(frozen=True)
class Stop:
    def play(self, trial: Trial) -> None:
        trial.subject.stop()


@dataclass(frozen=True)
class Submit:
    """Give an operator its workload. A client brings its own."""

    def play(self, trial: Trial) -> None:
        if not (path := trial.job.apply):
            return
        manifests = trial.read(path)
        lone = len(manifests) == 1 and not trial.job.root
        root = manifests[0] if lone else roots.choose(manifests, trial.job.root, f"{path} holds")
        trial.history.given += [objects.uid(trial.put(obj, path)) for obj in manifests if obj is not root]
        trial.history.roots.append(objects.uid(trial.put(root, path)))


@dataclass(frozen=True)
class Settle:
    """Let the subject start the job. Ownership is judged on the state that follows."""

    def play(self, trial: Trial) -> None:
        job, history, subject = trial.job, trial.history, trial.subject
        if not job.is_operator and "watches-driver" not in job.features:
            _await_exit(trial)
        elif not trial.faults and job.roles.driver:
            trial.wait(lambda state: _has_started(trial, state) or not subject.running, PATIENCE)
        come_to_rest(trial, SETTLED)
        if not trial.faults:
            if problem := diagnosis.of_clean_run(history, trial.proxy.unauthorized):
                raise Unanswerable(problem)
            if not history.roots and (job.root or not job.cleanup):
                _choose_root(trial)
        if subject.running and not job.cleanup:  # it may yet add an owner
            trial.wait(lambda state: not owner_references.judge(history, state).violations, history.settle)
        trial.mark(SETTLED)


def _await_exit(trial: Trial) -> None:
    """A client that stays to follow its pods is waiting for them to end, so they are completed."""
    history, subject = trial.history, trial.subject
    completed: set[str] = set()
    writes = 0
    while not trial.wait(lambda _: not subject.running, _CALM_CLEAN):
        if trial.recorder.now() - history.did("start")[-1].at > history.timeout:
            raise trial.hung("did not exit")
        is_following = bool(history.requests) and not history.requests[-1].alias
        if is_following and writes == len(history.writes()):
            for uid, pod in history.state().items():
                if uid not in completed and _can_complete(trial, pod):
                    completed.add(uid)
                    trial.finish(pod, failed=False)
        writes = len(history.writes())


def _can_complete(trial: Trial, pod: Object) -> bool:
    if not objects.is_pod(pod) or trial.history.plays(pod, "placeholders"):
        return False
    # A real pod takes a while to start, and the client may be waiting for just that.
    is_starting = trial.lab.cluster.runs_pods and objects.phase(pod) == "Pending"
    return not is_starting or bool(objects.pull_failure(pod))


def _choose_root(trial: Trial) -> None:
    history = trial.history
    made = [trial.recorder.latest[uid] for uid in history.made() if uid in trial.recorder.latest]
    kept = [v.object for v in made if not (v.deleted or objects.terminating(v.object))]
    try:  # a pod that the subject has deleted again is the root only if nothing else can be
        root = roots.choose(kept, trial.job.root, "the clean run made")
    except UsageError:
        root = roots.choose([v.object for v in made], trial.job.root, "the clean run made")
    history.roots.append(objects.uid(root))
    history.root_alias = history.alias(root)


@dataclass(frozen=True)
class Await:
    """Wait for a pod of a role. A scenario that needs one cannot go on without it."""

    role: str
    running: bool = True

    def play(self, trial: Trial) -> None:
        def arrived(state: State) -> bool:
            require_images(trial.history.cast(state, self.role) if self.running else ())
            return (
                running(trial, state, self.role)
                if self.running
                else bool(trial.history.cast(state, self.role))
            )

        if not trial.wait(arrived, PATIENCE):
            if not (found := trial.find(self.role)):
                raise Unanswerable(
                    f"no pod had the role {self.role} after {PATIENCE:g} s. Is its selector right?"
                )
            why = next((c["message"] for c in found[0]["status"].get("conditions", ()) if "message" in c), "")
            raise Unanswerable(f"the {self.role} was not running after {PATIENCE:g} s. {why}".rstrip(". "))


@dataclass(frozen=True)
class DeleteRoot:
    def play(self, trial: Trial) -> None:
        trial.keep_evidence()
        if trial.job.cleanup:
            cleanup.run(trial)
        else:
            for root in trial.find("root"):
                trial.remove(root)
        trial.recorder.act("delete-root")
        trial.catch_up()  # or nothing would seem due for collection yet


@dataclass(frozen=True)
class AwaitCollection:
    """Wait until nothing remains or what remains will stay, and see whether the queue has room again."""

    def play(self, trial: Trial) -> None:
        history = trial.history

        def collected(state: State) -> bool:
            return not owners.Graph(history, state).doomed()

        trial.wait(collected, PATIENCE)
        is_clear = trial.wait(lambda state: not state, history.settle)
        come_to_rest(trial, END)
        for scheduler in trial.sandbox.schedulers:
            _probe(trial, scheduler, PATIENCE if is_clear else _PROBE_BESIDE_LEAK, control=is_clear)
        trial.catch_up()
        trial.wait(collected, history.settle)  # a scheduler can make a placeholder for a pod that is gone
        trial.mark(END)


def _probe(trial: Trial, scheduler: Scheduler, seconds: float, *, control: bool) -> None:
    admitted = trial.sandbox.has_room(
        scheduler, seconds, lambda o: trial.history.given.append(objects.uid(o))
    )
    if control := control and not admitted:  # tells a queue that is held from a scheduler that is stuck
        fresh = Sandbox(trial.lab.cluster, [scheduler])
        try:
            fresh.open(FLAVORS[0])
            control = fresh.has_room(scheduler, seconds, lambda _: None)
        finally:
            fresh.close()
    trial.recorder.act("probe", scheduler=scheduler.name, admitted=admitted, seconds=seconds, control=control)


@dataclass(frozen=True)
class Rest:
    """Let the subject react, and mark the state that follows."""

    mark: str = END

    def play(self, trial: Trial) -> None:
        come_to_rest(trial, self.mark)
        trial.mark(self.mark)
