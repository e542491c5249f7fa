"""Moves of a job's life: start, settle, finish."""

from collections.abc import Iterable
from dataclasses import dataclass

from killpoint.base.errors import UsageError
from killpoint.checks import quota
from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.history import END, FINISHED, SETTLED, State
from killpoint.scenarios.deletion import probe
from killpoint.scenarios.quiescence import CALM_CLEAN, await_order, come_to_rest
from killpoint.trial import diagnosis, roots
from killpoint.trial.trial import PATIENCE, Trial, Unanswerable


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
    """Whether the driver runs, or has got as far as it will. A finisher comes later, if there is one."""
    drivers = trial.history.cast(state, "finisher")
    return running(trial, state, "finisher") or any(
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
        if trial.job.apply:
            trial.submit()


@dataclass(frozen=True)
class Settle:
    """Let the subject start the job. Ownership is judged on the state that follows."""

    def play(self, trial: Trial) -> None:
        job, history, subject = trial.job, trial.history, trial.subject
        if not job.is_operator and "watches-driver" not in job.features:
            _await_exit(trial)
        elif not trial.faults and (job.roles.driver or job.roles.finisher):
            trial.wait(lambda state: _has_started(trial, state) or not subject.running, PATIENCE)
        come_to_rest(trial, SETTLED)
        if not trial.faults:
            if problem := diagnosis.of_clean_run(history, trial.proxy.unauthorized):
                raise Unanswerable(problem)
            if not history.roots and (job.root or not job.cleanup):
                _choose_root(trial)
        await_order(trial, owners=subject.running and not job.cleanup)  # it may yet add an owner
        trial.mark(SETTLED)


def _await_exit(trial: Trial) -> None:
    """A client that stays to follow its pods is waiting for them to end, so they are completed."""
    history, subject = trial.history, trial.subject
    completed: set[str] = set()
    writes, made = 0, 0
    while not trial.wait(lambda _: not subject.running, CALM_CLEAN):
        if trial.recorder.now() - history.did("start")[-1].at > history.timeout:
            raise trial.hung("did not exit")
        is_following = bool(history.requests) and not history.requests[-1].alias
        if is_following and writes == len(history.writes()):
            for uid, pod in history.state().items():
                if uid not in completed and _can_complete(
                    trial, pod, is_growing=made < len(trial.recorder.latest)
                ):
                    completed.add(uid)
                    trial.finish(pod, failed=False)
        writes, made = len(history.writes()), len(trial.recorder.latest)


def _can_complete(trial: Trial, pod: Object, *, is_growing: bool) -> bool:
    if not objects.is_pod(pod) or trial.history.plays(pod, "placeholders"):
        return False
    # A real pod takes a while to start, and the client may be waiting for just that.
    # So does one whose gang the scheduler is still making.
    is_starting = (trial.testbed.cluster.pods_start_slowly or is_growing) and objects.phase(pod) == "Pending"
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
                hint = "The clean run has one" if trial.faults else "Is its selector right?"
                raise Unanswerable(f"no pod had the role {self.role} after {PATIENCE:g} s. {hint}")
            why = next((c["message"] for c in found[0]["status"].get("conditions", ()) if "message" in c), "")
            raise Unanswerable(f"the {self.role} was not running after {PATIENCE:g} s. {why}".rstrip(". "))


@dataclass(frozen=True)
class Finish:
    """End the pods whose end ends the job, and let the subject wind it up."""

    failed: bool

    def play(self, trial: Trial) -> None:
        history = trial.history
        if not trial.wait(lambda state: running(trial, state, "finisher"), history.settle):
            trial.recorder.act("unreached")
            return
        trial.recorder.act("finish")
        pods = [pod for pod in trial.find("finisher") if objects.phase(pod) == "Running"]
        for pod in pods:
            trial.finish(pod, failed=self.failed, planned=True)
        uids = set(map(objects.uid, pods))
        trial.wait(lambda state: all(objects.finished(state[uid]) for uid in uids & set(state)), PATIENCE)
        come_to_rest(trial, FINISHED)
        await_order(trial)
        for scheduler in trial.sandbox.schedulers if quota.idle_holders(history, history.state()) else ():
            probe(trial, scheduler, "probe-finished", is_clear=False)
        trial.mark(FINISHED)


@dataclass(frozen=True)
class Rest:
    """Let the subject react, and mark the state that follows."""

    mark: str = END

    def play(self, trial: Trial) -> None:
        come_to_rest(trial, self.mark)
        trial.mark(self.mark)
