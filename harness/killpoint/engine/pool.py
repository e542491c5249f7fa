"""Plays trials side by side, each distinct one once, and keeps apart those that would meet."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from killpoint.engine import plan
from killpoint.engine.sweep import Sweep, blank, play
from killpoint.faults import Chain
from killpoint.model.history import History
from killpoint.results.store import Store
from killpoint.testbed.testbed import Testbed

Played = str  # the name of a stored history: thousands of them would not fit in memory
_WAITING = 10  # trials that have made way, and have yet to end


def _is_heavy(clean: History) -> bool:
    """A subject that is slow to start, as a JVM is, would only be slower with more than one on a core."""
    return bool(clean.requests) and clean.requests[0].at - clean.did("start")[0].at > 2


class _Room:
    """Trials share it, but for one that disturbs what they share. That one waits until it is empty."""

    def __init__(self) -> None:
        self._door = threading.Lock()
        self._emptied = threading.Condition()
        self._inside = 0

    @contextlib.contextmanager
    def enter(self, *, alone: bool) -> Iterator[None]:
        if alone:
            with self._door:
                with self._emptied:
                    self._emptied.wait_for(lambda: not self._inside)
                yield
            return
        with self._door, self._emptied:
            self._inside += 1
        try:
            yield
        finally:
            with self._emptied:
                self._inside -= 1
                self._emptied.notify_all()


class _Places:
    """The places that one trial has taken. It leaves them as it ends, or earlier."""

    def __init__(self) -> None:
        self._taken: list[threading.Semaphore] = []

    def take(self, among: threading.Semaphore) -> None:
        among.acquire()
        self._taken.append(among)

    def leave(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._taken.pop().release()


class TrialPool:
    def __init__(self, testbed: Testbed, store: Store, width: int | None) -> None:
        cores = len(os.sched_getaffinity(0))
        # Most trials mostly wait, unless their pods have to be started.
        self.width = width or min(12, cores + 1 if testbed.cluster.pods_use_cpu else 5 * cores)
        self._slots = threading.Semaphore(self.width)
        self._cores = threading.Semaphore(width or cores)  # for those that do not
        self._testbed = testbed
        self._store = store
        self._pool = ThreadPoolExecutor(self.width + _WAITING, thread_name_prefix="killpoint-trial")
        self._lock = threading.Lock()
        self._room = _Room()
        # Suites that differ only in their checks judge the same histories.
        self._played: dict[tuple[object, ...], Future[Played]] = {}
        self._sociable: set[str] = set()  # jobs whose clean run stayed in its namespace, or named by trial
        self._heavy: set[str] = set()
        self._turn = threading.Lock()  # held for each trial of any other job
        self._queued: list[list[Chain]] = []  # of each sweep, the trials that wait for their turn
        self.finished = 0

    @property
    def planned(self) -> int:
        return len(self._played) + sum(map(len, list(self._queued)))

    def _takes_turns(self, sweep: Sweep) -> bool:
        job = sweep.job
        is_copy = not (job.has_program or self._testbed.is_hosted(job))  # it sees its own trial's pods alone
        return sweep.crowds(self._testbed) or not (is_copy or job.model_dump_json() in self._sociable)

    def clean(self, sweep: Sweep) -> tuple[History, Played]:
        job = sweep.job.model_dump_json()
        if self._takes_turns(sweep):
            with self._turn:
                if self._takes_turns(sweep):
                    played = self._submit(sweep, None, (), 0).result()
                    history = self.history(sweep, played)
                    if _is_heavy(history):
                        self._heavy.add(job)
                    if not (
                        history.doubts or plan.shares_names(history) or self._testbed.is_hosted(sweep.job)
                    ):
                        self._sociable.add(job)
                    return history, played
        played = self._submit(sweep, None, (), 0).result()
        return self.history(sweep, played), played

    def trials(
        self, sweep: Sweep, learnt: History, chains: Sequence[Chain]
    ) -> Iterator[tuple[Chain, Future[Played]]]:
        """In order. One that has ended is handed over at once, though others still wait for their turn."""
        self._queued.append(queue := list(reversed(chains)))
        begun: deque[tuple[Chain, Future[Played]]] = deque()
        while queue:
            begun.append((queue[-1], self.trial(sweep, learnt, queue[-1])))
            queue.pop()
            while begun and begun[0][1].done():
                yield begun.popleft()
        yield from begun

    def trial(self, sweep: Sweep, learnt: History, chain: Chain, attempt: int = 0) -> Future[Played]:
        """Another `attempt` plays the same trial again."""
        if self._takes_turns(sweep):
            with self._turn:
                wait([future := self._submit(sweep, learnt, chain, attempt)])
        elif sweep.job.model_dump_json() in self._heavy:
            (places := _Places()).take(self._cores)
            future = self._submit(sweep, learnt, chain, attempt, places)
            future.add_done_callback(lambda _: places.leave())
        else:
            future = self._submit(sweep, learnt, chain, attempt)
        return future

    def history(self, sweep: Sweep, played: Played) -> History:
        history = self._store.history(played)
        history.job = sweep.job
        return history

    def _submit(
        self, sweep: Sweep, learnt: History | None, chain: Chain, attempt: int, places: _Places | None = None
    ) -> Future[Played]:
        steps = tuple(learnt.plan[fault.step - 1] for fault in chain if learnt and fault.step)
        compares = bool(chain) and sweep.compares
        patient = learnt is None and sweep.job.is_operator and "progress" in sweep.checks
        key = (sweep.job.model_dump_json(), sweep.scenario.name, chain, steps, compares, patient, attempt)
        with self._lock:
            if key not in self._played:
                self._played[key] = self._pool.submit(
                    self._play, sweep, learnt, chain, patient, places or _Places()
                )
            return self._played[key]

    def _play(
        self, sweep: Sweep, learnt: History | None, chain: Chain, patient: bool, places: _Places
    ) -> Played:
        places.take(self._slots)
        try:
            with self._room.enter(alone=any(fault.exclusive for fault in chain)):
                self._testbed.check_cancelled()
                history = blank(sweep.job, sweep.scenario, learnt)
                play(self._testbed, history, sweep.scenario, chain, patient=patient, make_way=places.leave)
        finally:
            places.leave()
        self._testbed.check_cancelled()  # half a trial is no result
        self.finished += 1
        return self._store.save_history(sweep.trial_id(chain), history)

    def idle(self) -> None:
        """Wait for the trials under way, and forget those that gave up."""
        wait(self._played.values())
        self._played = {key: future for key, future in self._played.items() if not future.exception()}

    def close(self) -> None:
        self._pool.shutdown()
