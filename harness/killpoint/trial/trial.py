"""One run of a scenario, in a namespace of its own, with zero or more faults."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from killpoint.actors import runner
from killpoint.base import limits, loop
from killpoint.base.errors import ApiError, KillpointError, UsageError
from killpoint.faults import Chain
from killpoint.install import manifests
from killpoint.kube import evidence, objects
from killpoint.kube.objects import Object
from killpoint.model.history import History, State
from killpoint.model.job import Job
from killpoint.proxy.server import Listener, Proxy
from killpoint.schedulers.base import Scheduler
from killpoint.testbed.clock import LONG_TICK, TICK, Stopwatch
from killpoint.testbed.sandbox import Sandbox
from killpoint.testbed.scheduler_runner import SchedulerRunner
from killpoint.testbed.testbed import Testbed
from killpoint.trial import roots
from killpoint.trial.follow_ups import FollowUps
from killpoint.trial.injector import Injector
from killpoint.trial.recorder import Recorder
from killpoint.trial.supervisor import Supervisor
from killpoint.trial.write_guard import WriteGuard

PATIENCE = 45.0  # for the cluster's own parts; the collector can take 30 s to learn of a new kind
_LOGGED_PODS = 8
_GATHER = 0.015
_RESTS, _RESTS_WITH_NO_NEWS = 5, 200  # times as long as a look took


class Unanswerable(KillpointError):
    """The trial cannot go on, and is inconclusive for this reason."""


class Move(Protocol):
    def play(self, trial: "Trial") -> None: ...


def _runner(
    testbed: Testbed, job: Job, schedulers: Sequence[Scheduler], wake: Callable[[], None]
) -> runner.Runner:
    if job.has_program:
        return runner.for_job(job, wake, testbed.forks)
    if copy := schedulers[0].host.copy():  # through the proxy it sees this trial's pods alone
        return runner.CommandRunner(job.model_copy(update={"command": copy[0], "env": copy[1]}), wake)
    return SchedulerRunner(schedulers[0])


class Trial:
    """What scenarios and faults act on. `play` tells the story."""

    def __init__(
        self,
        testbed: Testbed,
        history: History,
        faults: Chain,
        *,
        patient: bool,
        make_way: Callable[[], None],
    ) -> None:
        """A `patient` clean run waits out the subject's timers, since others will be compared with it."""
        self.patient = patient
        self.make_way = make_way  # lets another trial begin before this one ends
        self.testbed = testbed
        self.api = testbed.cluster.api
        self.history = history
        self.job = history.job
        self.faults = faults
        self.recorder = Recorder(history, testbed.observer, self.api)
        self.follow_ups = FollowUps()
        self._last: tuple[object, State] = (None, {})
        self._seen = 0  # how many versions the last wait decided on

    def play(self, moves: Sequence[Move], *, flavor: str, rerun: bool) -> None:
        with contextlib.ExitStack() as undo:
            try:
                self._open(undo, flavor, rerun)
                for move in moves:
                    move.play(self)
            except UsageError:
                raise
            except KillpointError as error:
                self.recorder.doubt(str(error))
            except OSError as error:
                self.recorder.doubt(f"the machine failed killpoint: {error}")
            self.history.seconds = self.recorder.now()
            undo.callback(self._stop_recording)
        if trouble := self.testbed.trouble():
            self.history.doubts[:] = [trouble]  # it explains every other doubt

    def _open(self, undo: contextlib.ExitStack, flavor: str, rerun: bool) -> None:
        testbed, job, history = self.testbed, self.job, self.history
        schedulers = [testbed.scheduler(name) for name in job.scheduler_names]
        self.sandbox = Sandbox(testbed.cluster, schedulers)
        history.namespace = self.sandbox.name
        history.schedulers = {scheduler.name: scheduler.version for scheduler in schedulers}
        loop.run(testbed.observer.subscribe(history.namespace, self.recorder))
        undo.callback(self._clean_up)
        self.sandbox.open(flavor)
        history.given += map(objects.uid, self.sandbox.queues)

        self.injector = Injector(self)
        self.proxy = self.open_proxy(self.injector, undo)
        program = _runner(testbed, job, schedulers, self.recorder.changed.set)
        self.subject = Supervisor(program, self.proxy, testbed.proxy_ca, self.recorder, rerun=rerun)
        undo.callback(self.subject.close)
        for path in job.setup:
            history.given += [objects.uid(self.put(obj, path)) for obj in self.read(path)]

    def open_proxy(self, listener: Listener, undo: contextlib.ExitStack) -> Proxy:
        fence = WriteGuard(self.api.aio, self.recorder) if self.testbed.cluster.shared else None
        namespace, operator = self.history.namespace, self.job.is_operator
        proxy = Proxy(self.api.aio, self.testbed.proxy_tls, namespace, listener, fence, operator=operator)
        loop.run(proxy.open())
        undo.callback(lambda: loop.run(proxy.close()))
        return proxy

    def keep_evidence(self) -> None:
        """Whether the trial fails is known only when its pods are gone."""
        if self.testbed.cluster.has_pod_logs:
            pods = [pod for pod in self.recorder.alive() if objects.is_pod(pod)]
            pods = [pod for pod in pods if not self.history.plays(pod, "placeholders")]
            self.history.logs |= evidence.pod_logs(self.api, pods[:_LOGGED_PODS], lines=50)

    def _stop_recording(self) -> None:
        """Judging ends before clean-up."""
        self.recorder.resolve_owners()
        self.recorder.close()
        self.keep_evidence()
        if self.testbed.cluster.has_pod_logs and self.history.namespace:
            self.history.events = evidence.events(self.api, self.history.namespace, most=100)

    def _clean_up(self) -> None:
        def leftovers() -> list[Object]:
            queues = set(map(objects.uid, self.sandbox.queues))
            return [
                o
                for o in self.recorder.alive()
                if not (
                    objects.is_namespace_default(o)
                    or self.testbed.observer.is_namespace_default(o)
                    or objects.uid(o) in queues
                )
            ]

        try:
            deadline = time.monotonic() + PATIENCE
            discarded: set[tuple[str, str]] = set()  # the watches may have yet to show it
            # Controllers may make more while their parents are going. What is left goes with the run.
            while self.testbed.tidy and not self.testbed.cancelled.is_set():
                self.recorder.changed.clear()
                with contextlib.suppress(ApiError):  # the verdict is in, so a busy server is only tried again
                    if not (remaining := leftovers()) and not self.recorder.lag():
                        return self.sandbox.close()
                    fresh = {(objects.uid(o), objects.version(o)): o for o in remaining}
                    self.api.discard(o for key, o in fresh.items() if key not in discarded)
                    discarded |= fresh.keys()
                if time.monotonic() > deadline or self.testbed.trouble():
                    # Only what is outside the namespace can get in the way of another trial.
                    for obj in [o for o in leftovers() if objects.namespace(o) != self.history.namespace][:1]:
                        self.history.doubts.append(f"cleaning up failed: {objects.label(obj)} is still there")
                    break
                if not self.recorder.changed.wait(LONG_TICK):
                    discarded.clear()
        finally:
            loop.run(self.testbed.observer.unsubscribe(self.recorder))
        return None

    # Waiting

    def wait(self, condition: Callable[[State], object], seconds: float, *, calm: float = 0) -> bool:
        """Wait until a condition holds and, for `calm` seconds, nothing has been written or changed.

        Only time in which the subject is idle counts, so a slow machine makes a wait longer and
        never turns it into a finding.
        """
        clock = Stopwatch(self.testbed.pace, seconds + self.history.timeout)
        next_look, is_news = 0.0, True
        activity, starts = self.recorder.activity, self._fresh_starts()
        while True:
            self.recorder.changed.clear()
            self._keep_going()
            if activity != self.recorder.activity:
                activity, clock.quiet, is_news = self.recorder.activity, 0, True
            if starts != self._fresh_starts():
                starts, clock.idle = self._fresh_starts(), 0
            self._seen, cost = len(self.history.versions), 0.0
            if clock.quiet >= calm and (is_news or clock.idle >= seconds or time.monotonic() >= next_look):
                began = time.thread_time()
                if condition(self._state()):
                    return True
                cost = time.thread_time() - began
                next_look = time.monotonic() + min(1, _RESTS_WITH_NO_NEWS * cost)
            if clock.idle >= seconds:
                return False
            if clock.is_overdue():
                raise self.hung("kept working" if self.subject.connected else "made no request")
            before = time.monotonic()
            if is_news := self.recorder.changed.wait(clock.tick):
                # Changes come in bursts. One look serves a whole burst, and leaves the processor to others.
                time.sleep(max(_GATHER * (self.testbed.observer.trials > 1), _RESTS * cost))
            clock.count(time.monotonic() - before, held=self.injector.refusing, busy=self.subject.busy)

    def _fresh_starts(self) -> int:
        """After each, the subject has its full time again."""
        fired = sum(fault.fired_at is not None for fault in self.history.faults)
        return len(self.history.exits) + self.follow_ups.closed + fired

    def _state(self) -> State:
        """Most ticks find nothing new."""
        key = (self.recorder.activity, self._seen, len(self.history.given), len(self.history.roots))
        if key != self._last[0]:
            self._last = key, self.history.state(self._seen)
        return self._last[1]

    def _keep_going(self) -> None:
        self.testbed.check_cancelled()
        if trouble := self.testbed.recent_trouble():
            raise Unanswerable(trouble)
        if self.injector.writes > limits.WRITES:
            raise Unanswerable(
                f"{self.job.subject} made more than {limits.WRITES:,} writes, the limit for a trial"
            )
        self.subject.tend(refusing=self.injector.refusing)
        self.follow_ups.run()

    def hung(self, how: str) -> Unanswerable:
        return Unanswerable(
            f"{self.job.subject} {how} for {self.history.timeout:g} s and was stopped. "
            "If it needs longer, raise --timeout"
        )

    def catch_up(self) -> None:
        """Wait until the history shows every write that is known to be stored."""
        if not self.wait(lambda _: not self.recorder.lag(), PATIENCE):
            raise Unanswerable("a write was stored, but no watch showed it")
        self._seen = len(self.history.versions)
        self.recorder.resolve_owners()

    def mark(self, name: str) -> None:
        """Name the state on which the last wait decided, for checks to judge."""
        self.recorder.act(name, seen=self._seen, mark=True)

    # Acting

    def read(self, path: Path, **blanks: str) -> list[Object]:
        return manifests.read(path, self.subject.blanks | blanks)

    def put(self, obj: Object, source: Path) -> Object:
        """Store an object from one of the user's files."""
        try:
            obj = self.sandbox.place(obj)
            stored = self._store(obj)
        except ApiError as error:
            if 400 <= error.code < 500 or "typed patch" in str(error):
                advice = ". Give its definition with --crd or --with." if "has no kind" in str(error) else ""
                raise UsageError(
                    f"{source}: the cluster refused its {obj['kind']}: {error}{advice}"
                ) from error
            raise
        if objects.namespace(stored) == self.history.namespace:
            self.recorder.expect(stored)
        elif self._is_ours(obj):
            self.recorder.adopt(stored)
        return stored

    def submit(self) -> None:
        """Give an operator its workload."""
        assert self.job.apply
        root, others = self._workload()
        self.history.given += [objects.uid(self.put(obj, self.job.apply)) for obj in others]
        self.history.roots.append(objects.uid(self.put(root, self.job.apply)))

    def submit_root(self, name: str) -> None:
        assert self.job.apply
        root, _ = self._workload()
        root["metadata"]["name"] = name
        self.history.roots.append(objects.uid(self.put(root, self.job.apply)))

    def _workload(self) -> tuple[Object, list[Object]]:
        assert self.job.apply
        found = self.read(self.job.apply)
        lone = len(found) == 1 and not self.job.root
        root = found[0] if lone else roots.choose(found, self.job.root, f"{self.job.apply} holds")
        return root, [obj for obj in found if obj is not root]

    def _is_ours(self, obj: Object) -> bool:
        """Of an object outside the namespace. Otherwise all trials share it."""
        return self.history.namespace in obj["metadata"].get("name", self.history.namespace)

    def _store(self, obj: Object) -> Object:
        if objects.namespace(obj) == self.history.namespace:
            return self.api.apply(obj) if obj["metadata"].get("name") else self.api.create(obj)
        return self.testbed.cluster.create(obj) if self._is_ours(obj) else self.testbed.cluster.provide(obj)

    def find(self, role: str) -> list[Object]:
        found = self.history.cast(self.history.state(), role)
        return [self.recorder.latest[objects.uid(o)].object for o in found if not objects.terminating(o)]

    def targets(self, role: str) -> list[Object]:
        deadline = time.monotonic() + PATIENCE
        while self.recorder.lag() and time.monotonic() < deadline:  # a fault's thread cannot use `wait`
            self.recorder.changed.wait(TICK)
        if found := self.find(role):
            return found
        raise Unanswerable(f"nothing plays the role {role}")

    def kill(self, *, restart: bool = False) -> None:
        self.injector.kills += 1
        self.subject.kill(restart=restart)

    def restart_scheduler(self, name: str) -> None:
        self.testbed.scheduler(name).restart()
        self.recorder.act("restart-scheduler", name=name)

    def edit(self, role: str, patch: Object) -> None:
        for obj in self.targets(role):
            self.recorder.expect(self.api.patch(obj, patch))
            self.recorder.act("edit", objects.uid(obj), patch=patch)

    def delete(self, role: str) -> None:
        for obj in self.targets(role):
            self.remove(obj)

    def remove(self, obj: Object, *, planned: bool = False) -> None:
        """It is `planned` if it leaves the job comparable with the clean run's."""
        seen = len(self.history.versions)
        self.api.delete(obj)
        self.recorder.deleted(obj["kind"], objects.namespace(obj))
        self.recorder.act("delete", objects.uid(obj), seen, planned=planned)

    def fail(self, role: str) -> None:
        for pod in self.targets(role):
            self.finish(pod, failed=True)

    def finish(self, pod: Object, *, failed: bool, planned: bool = False) -> None:
        if not objects.is_pod(pod):
            raise Unanswerable(f"{objects.label(pod)} is not a pod")
        seen = len(self.history.versions)
        loop.run(self.testbed.cluster.finish_pod(pod, failed=failed))
        self.recorder.act("fail" if failed else "complete", objects.uid(pod), seen, planned=planned)
