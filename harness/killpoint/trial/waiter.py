"""A trial's waits. It watches the clock and the subject, and `model/waiting.py` decides."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from killpoint.base import limits, loop
from killpoint.base.errors import Unanswerable
from killpoint.checks.base import Moment
from killpoint.model import events as e
from killpoint.model import late_writes
from killpoint.model.history import State
from killpoint.model.job import Times
from killpoint.model.waiting import Hold, Limits, Outstanding, Reason, Waiting
from killpoint.testbed.clock import LONG_TICK, SLOWEST, TICK, Stopwatch
from killpoint.trial import clean_up_pods, diagnosis, outstanding
from killpoint.trial.follow_ups import FollowUps
from killpoint.trial.outstanding import VainWaits

if TYPE_CHECKING:
    from killpoint.trial.trial import Trial

CLUSTER_SECONDS = 45.0  # for the cluster's own parts; the collector can take 30 s to learn of a new kind
PAUSE = 1.0  # a silence that is more than the gap between two writes
_SHORT_PAUSE = 0.2
_GATHER = 0.015
_RESTS, _RESTS_WITH_NO_NEWS = 5, 200  # times as long as a look took

Further = Callable[[State], Iterable[str]]  # what a scenario waits for, beside what checks do


class Waiter:
    """Only time in which the subject is idle counts, so a slow machine makes a wait longer and no finding."""

    def __init__(self, trial: "Trial", vain: VainWaits, give_up_slot: Callable[[bool], None]) -> None:
        self.follow_ups = FollowUps()
        self._trial = trial
        self._history = trial.history
        self._vain = vain
        self._give_up_slot = give_up_slot
        self._waiting = Waiting(partial(vain.has, trial.history))
        self._activity = self._restarts = self._writes = 0
        self._state: tuple[int, State] = (-1, {})
        self._seen = 0  # how many versions the last wait decided on
        self._fixed: int | None = None  # the same, where later waits do not count
        self._ended: tuple[str, float] = ("", 0)  # why the last phase did, and after how long

    @property
    def silence(self) -> float:
        return self._waiting.silence

    @property
    def has_had_time(self) -> bool:
        """Since its last start or fault, the subject has fallen silent, or has gone on for long enough."""
        pause = min(PAUSE, self._history.job.times.settle)
        is_noticed = (
            self._count_restarts() == self._restarts and self._trial.recorder.activity == self._activity
        )
        return is_noticed and (self.silence >= pause or self._waiting.since_restart >= 3 * pause)

    def _count_restarts(self) -> int:
        faults = (
            len(self._history.fired()) + self.follow_ups.closed + len(self._trial.recorder.stale_resources)
        )
        return len(self._history.starts) + faults

    def until(self, condition: Callable[[State], object], seconds: float) -> bool:
        """Whether a condition comes to hold. After a start or a fault the subject has its full time again."""
        waiting, next_look = self._waiting, 0.0
        began, restarts = waiting.now, self._restarts
        for is_news in self._ticks():
            if restarts != self._restarts:
                began, restarts = waiting.now, self._restarts
            is_over = waiting.now - began >= seconds
            if is_news or is_over or time.monotonic() >= next_look:
                before = time.thread_time()
                if condition(self._look()):
                    return True
                next_look = time.monotonic() + min(1, _RESTS_WITH_NO_NEWS * (time.thread_time() - before))
            if is_over:
                break
        return False

    def for_silence(self, seconds: float) -> None:
        self.until(lambda _: self.silence >= seconds, self._history.job.times.settle + 3 * seconds)

    def for_phase(
        self, phase: str, further: Further = lambda _: (), *, settle: float = 0, is_again: bool = False
    ) -> None:
        """Until the subject has done all that it will. `settle` is for the cluster, if it has exited."""
        trial, history = self._trial, self._history
        if is_again:  # only what has become outstanding since counts
            self._await(phase, replace(self._limits(phase), silence=0, hold=0, learns_pauses=False), further)
            return self.catch_up()
        self._await_steps(phase)
        allowed = self._limits(phase)
        allowed = replace(allowed, settle=settle) if settle and not trial.subject.alive else allowed
        self._await(phase, allowed, further)
        if self.follow_ups.awaited:
            self.follow_ups.abandon()
            self._await(phase, allowed, further)
        seen = None
        # After a wait in vain, later writes are only the subject's retries.
        is_stuck = self._ended[0] in (Reason.PATIENCE, Reason.WAITED_ELSEWHERE)
        if phase in history.lingers and trial.subject.alive and not is_stuck:
            self.catch_up()
            trial.recorder.record(lingering := e.Lingering(seen=self._seen))
            self._linger(allowed.patience - self.silence)
            self.catch_up()
            if late_writes.hold(history, trial.recorder.now()):  # the sweep will start again
                self._await(phase, replace(allowed, patience=allowed.settle), further)
            else:  # what the cluster did meanwhile, the other trials did not wait for
                seen = lingering.seen
        if history.job.is_operator and not trial.subject.running:
            raise Unanswerable(diagnosis.exited(history, trial.proxy.unauthorized))
        self.catch_up()
        self._fixed = seen
        return None

    def catch_up(self) -> None:
        """Until the history shows every write that is known to be stored."""
        trial = self._trial
        if trial.outside.originals:
            loop.run(trial.outside.refresh())
        if not self.until(lambda _: not trial.lag.is_behind(), CLUSTER_SECONDS):
            raise Unanswerable("a write was stored, but no watch showed it")
        self._seen = len(self._history.versions)
        trial.recorder.resolve_owners(trial.testbed.cluster.api.aio.resources)

    def decide_later_if(self, is_early: Callable[[State], object]) -> None:
        """A trial that lingered is judged as it was before that, unless the cluster had yet to act then."""
        if self._fixed and is_early(self._history.state(self._fixed)):
            self._fixed = None

    def mark(self, name: str) -> None:
        """Name the state on which the last wait decided, for checks to judge."""
        (reason, waited), seen, self._fixed = self._ended, self._fixed or self._seen, None
        self._trial.recorder.record(e.Mark(name=name, seen=seen, reason=reason, waited=round(waited, 1)))

    def hung(self, how: str, seconds: float, option: str = "--timeout") -> Unanswerable:
        subject = self._history.job.subject
        return Unanswerable(
            f"{subject} {how} for {seconds:g} s and was stopped. If it needs longer, raise {option}"
        )

    def _await_steps(self, phase: str) -> None:
        """The clean run's writes show how much is to come, where its end state does not."""
        trial, history = self._trial, self._history
        has_end_state = history.baseline and phase in history.baseline.ends
        # A scheduler's writes differ from run to run.
        if not history.job.has_program or (has_end_state and trial.injector.has_fired):
            return
        steps = [step for step in history.plan if step.phase == phase and not (step.varies or step.behind)]
        is_deleted = bool(history.of(e.RootsDeleted))

        def is_through(_: State) -> bool:
            # After a fault the way may be another.
            is_other_way = trial.injector.has_fired and (
                has_end_state or (is_deleted and self.silence >= PAUSE)
            )
            return bool(is_other_way) or not trial.subject.alive or all(map(trial.injector.took, steps))

        self.until(is_through, history.job.times.settle)

    def _limits(self, phase: str) -> Limits:
        history, job = self._history, self._history.job
        settle, patience, _ = job.times
        hold = history.profile.holds.get(phase, Hold())
        learnt = max(hold.silence, history.profile.silences.get(phase, 0))
        if history.baseline:
            silence = 0 if history.baseline.is_never_quiet else min(settle, _SHORT_PAUSE)
        elif e.is_compared(phase):
            silence = max(settle, learnt)  # a clean run does not know what is still to come
        else:
            usual = PAUSE if job.roles.has_finisher else Times().settle
            silence = max(min(settle, usual), learnt)
        is_last_start = all(step.phase == phase for step in self._trial.injector.due())
        learns = not history.baseline and e.is_compared(phase)
        return Limits(settle, patience, silence, settle if is_last_start else 0, hold.seconds, learns)

    def _await(self, phase: str, allowed: Limits, further: Further) -> None:
        trial, waiting = self._trial, self._waiting
        waiting.begin(allowed)
        found: Outstanding = frozenset()
        looked: tuple[object, float] = (None, waiting.now)
        for _ in self._ticks():
            is_alive = trial.subject.alive
            key = (self._activity, is_alive, self.follow_ups.awaited)
            if key != looked[0]:
                # While the subject writes, most looks would be wasted.
                if (
                    is_alive
                    and self.silence < min(allowed.silence, _SHORT_PAUSE)
                    and waiting.now < looked[1] + 1
                ):
                    continue
                found, looked = self._outstanding(phase, further), (key, waiting.now)
            if waiting.waited > 2 * _SHORT_PAUSE:
                self.give_way(waiting.waited > allowed.settle + PAUSE)
            if not self._is_held() and (reason := waiting.reason(found, is_alive=is_alive)):
                if reason is Reason.PATIENCE and allowed.patience == self._history.job.times.patience:
                    self._vain.add(self._history, found)
                self._ended = reason, waiting.waited
                return

    def _linger(self, seconds: float) -> None:
        end = self._waiting.now + seconds
        for _ in self._ticks():
            self.give_way(seconds > 2 * Times().settle)
            if self._waiting.now >= end or not self._trial.subject.alive:
                return

    def _outstanding(self, phase: str, further: Further) -> Outstanding:
        trial, state = self._trial, self._look()
        trial.recorder.resolve_owners(trial.testbed.cluster.api.aio.resources)
        own = [*further(state), *(["a fault's follow-up"] if self.follow_ups.awaited else [])]
        if trial.subject.alive:
            own += [str(step) for step in trial.injector.due() if step.phase == phase]
        now = Moment(phase, state, trial.recorder.now(), trial.subject.alive)
        return outstanding.find(self._history, now) | {("", what) for what in own}

    def give_way(self, is_long_wait: bool = False) -> None:
        """A trial that only waits lets another begin, unless its pods take room on real nodes."""
        if not self._trial.testbed.cluster.has_small_nodes:
            self._give_up_slot(is_long_wait)

    def _look(self) -> State:
        if self._state[0] != self._activity:
            self._seen = len(self._history.versions)
            self._state = self._activity, self._history.state(self._seen)
        return self._state[1]

    def _is_held(self) -> bool:
        """Whether a fault keeps the subject from its work."""
        trial = self._trial
        return trial.injector.in_force or (trial.proxy.disruptions.in_force and trial.subject.alive)

    def _ticks(self) -> Iterator[bool]:
        """Yields whether anything has happened, and keeps the subject and the clocks going in between."""
        trial, waiting = self._trial, self._waiting
        stopwatch, (_, patience, timeout) = Stopwatch(trial.testbed.clock), self._history.job.times
        is_news = True
        while True:
            trial.recorder.changed.clear()
            self._keep_going()
            if (restarts := self._count_restarts()) != self._restarts:
                self._restarts, stopwatch.worked = restarts, 0
                waiting.restarted()
            if trial.recorder.activity != self._activity:
                self._activity, is_news = trial.recorder.activity, True
                waiting.changed(by_subject=trial.injector.writes != self._writes)
                self._writes = trial.injector.writes
            began = time.thread_time()
            yield is_news
            cost = time.thread_time() - began

            is_starting = trial.subject.running and not trial.subject.connected
            if is_starting and stopwatch.worked > max(patience, timeout):
                raise self.hung("made no request", max(patience, timeout), "--patience")
            if not is_starting and stopwatch.worked > timeout + stopwatch.idle:
                raise self.hung("kept working", timeout)
            # Where time counts more slowly, fewer looks measure it as well.
            tick = TICK / max(trial.testbed.clock.rate, SLOWEST) if waiting.silence < 2 * PAUSE else LONG_TICK
            before = time.monotonic()
            if is_news := trial.recorder.changed.wait(tick):
                # Changes come in bursts. One look serves a whole burst, and leaves the processor to others.
                time.sleep(max(_GATHER if trial.testbed.observer.trials > 1 else 0, _RESTS * cost))
            if self._is_held():
                waiting.changed()
            else:
                waiting.passed(stopwatch.count(time.monotonic() - before, tick, trial.subject.busy))
            if is_starting and trial.subject.connected:  # --timeout does not count start-up
                stopwatch.worked = 0

    def _keep_going(self) -> None:
        trial = self._trial
        trial.testbed.check_cancelled()
        if trouble := trial.testbed.recent_trouble():
            raise Unanswerable(trouble)
        if self._history.of(e.LeftNamespace):
            raise Unanswerable(f"{self._history.job.subject} does not keep to its trial's namespace")
        if trial.injector.stored > limits.WRITES:
            subject = self._history.job.subject
            raise Unanswerable(f"{subject} made more than {limits.WRITES:,} writes, the limit for a trial")
        trial.subject.supervise(is_refused=trial.injector.in_force or trial.proxy.disruptions.in_force)
        for actor in trial.other_actors:
            actor.tend()
        self.follow_ups.run()
        clean_up_pods.complete(trial)
