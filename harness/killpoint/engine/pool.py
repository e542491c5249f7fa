"""Plays trials side by side, each distinct one once, and keeps apart those that would meet."""

import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

from killpoint.engine import plan
from killpoint.engine.slots import ClusterLock, Slots
from killpoint.engine.sweep import Sweep
from killpoint.faults import Chain
from killpoint.model.history import History
from killpoint.results.store import Store
from killpoint.testbed import own_cluster
from killpoint.testbed.testbed import Testbed
from killpoint.trial.outstanding import VainWaits
from killpoint.trial.trial import Trial

Played = str  # the name of a stored history: thousands of them would not fit in memory
_WAITING = 64  # trials that have given up their slot, and have yet to end
_MANY_VERSIONS = 2000
_WORTH_A_CLUSTER = 5  # seconds: trials that are shorter take turns faster than control planes start
_SECONDS_A_VERSION = 0.02  # of processor time in the cluster and in killpoint, a rough estimate
_SECONDS_A_CLUSTER = 4  # the same, to start a control plane and to run it for one trial


def is_heavy(clean: History) -> bool:
    """A control plane, a large job or a slow starter such as a JVM gains nothing from sharing a core."""
    if clean.job.runs_containers or len(clean.versions) > _MANY_VERSIONS:
        return True
    return bool(clean.requests) and clean.requests[0].at - clean.starts[0].at > 2


def _key(sweep: Sweep, blank: History, chain: Chain, attempt: object) -> tuple[object, ...]:
    steps = tuple(blank.plan[fault.step - 1].key for fault in chain if fault.step)
    manner = blank.profile.model_dump_json(include={"holds", "is_cluster_wide", "takes_leases"})
    return sweep.job.model_dump_json(), sweep.scenario.name, chain, steps, manner, attempt


class TrialPool:
    def __init__(self, testbed: Testbed, store: Store, width: int | None, *, spare_clusters: bool) -> None:
        cores = len(os.sched_getaffinity(0))
        # Most trials mostly wait, unless their pods have to be started.
        self.width = width or min(12, cores + 1 if testbed.cluster.pods_use_cpu else 5 * cores)
        self.finished = 0
        self._slots = threading.Semaphore(self.width)
        self._cores = threading.Semaphore(width or cores)  # for those that do not
        self._testbed = testbed
        self._store = store
        self._threads = ThreadPoolExecutor(self.width + _WAITING, thread_name_prefix="killpoint-trial")
        self._in_turn = ThreadPoolExecutor(1, thread_name_prefix="killpoint-trial")
        self._lock = threading.Lock()
        self._cluster = ClusterLock()
        # Suites that differ only in their checks judge the same histories.
        self._played: dict[tuple[object, ...], Future[Played]] = {}
        self._parallel: dict[str, bool] = {}  # by job, whether its trials can run side by side
        self._heavy: set[str] = set()
        self._spares = own_cluster.Spares(testbed)
        self._has_spares = spare_clusters and self.width > 1 and own_cluster.is_possible(testbed)
        self._on_spares: set[str] = set()  # jobs whose trials would meet on one cluster
        self._vain: dict[str, VainWaits] = defaultdict(VainWaits)
        self._first_runs: dict[str, threading.Lock] = defaultdict(threading.Lock)

    @property
    def planned(self) -> int:
        return len(self._played)

    def takes_turns(self, sweep: Sweep) -> bool:
        job = sweep.job
        is_copy = not (job.has_program or self._testbed.is_hosted(job))  # it sees its own trial's pods alone
        return sweep.crowds(self._testbed) or not (is_copy or self._parallel.get(job.model_dump_json()))

    def _moves_to_spare(self, sweep: Sweep, chain: Chain) -> bool:
        """An operator's trials last long, and one that needs the cluster alone would wait for all."""
        job = sweep.job
        if not (self._has_spares and job.is_operator and job.has_program) or self.takes_turns(sweep):
            return False
        is_shared = not (job.runs_containers or job.model_dump_json() in self._on_spares)
        return is_shared and any(fault.exclusive for fault in chain)

    def estimate(self, sweep: Sweep, clean: History, trials: int) -> float:
        """About how many seconds some trials take. They wait side by side, and share the cores."""
        if self.takes_turns(sweep):
            return trials * clean.seconds
        start = (
            clean.requests[0].at - (0 if sweep.job.install else clean.starts[0].at) if clean.requests else 0
        )
        work = (2 if sweep.job.has(["returns"]) else 1) * start + _SECONDS_A_VERSION * len(clean.versions)
        work += _SECONDS_A_CLUSTER if own_cluster.is_needed(self._testbed, sweep.job) else 0
        return clean.seconds + trials * work / min(self.width, len(os.sched_getaffinity(0)))

    def keep_apart(self, sweep: Sweep) -> None:
        """From now on the job's trials take turns on the run's own cluster."""
        self._parallel[job := sweep.job.model_dump_json()] = False
        self._on_spares.discard(job)

    def reconsider(self, sweep: Sweep) -> None:
        """The job has left its namespace, so its next clean trial decides where its trials run."""
        if (job := sweep.job.model_dump_json()) not in self._on_spares:
            self._parallel.pop(job, None)

    def first(self, sweep: Sweep, blank: History) -> Played:
        """A sweep's first clean trial. The job's very first shows whether its trials can run side by side."""
        job = sweep.job.model_dump_json()
        with self._first_runs[job]:
            if job not in self._parallel and self.takes_turns(sweep):
                self._place(job, self.history(sweep, self.trial(sweep, blank).result()))
        return self.trial(sweep, blank).result()

    def _place(self, job: str, clean: History) -> None:
        is_hosted = self._testbed.is_hosted(clean.job)
        is_apart = clean.profile.is_cluster_wide or is_hosted or plan.shares_names(clean)
        meets_others = is_apart and not own_cluster.is_needed(self._testbed, clean.job)
        gains = self._has_spares and not (clean.problems or is_hosted) and clean.seconds > _WORTH_A_CLUSTER
        if meets_others and gains:
            self._on_spares.add(job)
        if is_heavy(clean) or job in self._on_spares:
            self._heavy.add(job)
        self._parallel[job] = not clean.problems and (gains or not meets_others)

    def trial(self, sweep: Sweep, blank: History, chain: Chain = (), attempt: object = 0) -> Future[Played]:
        """Another `attempt` plays the same trial again."""
        key = _key(sweep, blank, chain, attempt)
        with self._lock:
            if key not in self._played:
                moves = self._moves_to_spare(sweep, chain)
                threads = self._in_turn if moves or self.takes_turns(sweep) else self._threads
                self._played[key] = threads.submit(self._play, sweep, blank, chain, moves=moves)
            return self._played[key]

    def share(self, sweep: Sweep, blank: History, chain: Chain, other: Chain) -> Played:
        """A trial whose history is that of another, which has been played."""
        played, key = self.trial(sweep, blank, other).result(), _key(sweep, blank, chain, 0)
        with self._lock:
            if key not in self._played:
                faults = [fault.planned for fault in chain]
                copy = replace(self._store.history(played), faults=faults, shares=sweep.trial_id(other))
                self._played[key] = Future()
                self._played[key].set_result(self._store.save_history(sweep.trial_id(chain), copy))
                self.finished += 1
        return self._played[key].result()

    def _play(self, sweep: Sweep, blank: History, chain: Chain, *, moves: bool) -> Played:
        job = sweep.job.model_dump_json()
        limits = [self._cores, self._slots] if job in self._heavy else [self._slots]
        # Those that move take turns already, and each would queue behind all the other trials again.
        slots = Slots([] if moves else limits)
        with slots, self._testbed_for(sweep, blank, chain, moves=moves) as testbed:
            testbed.check_cancelled()
            history = Trial(testbed, blank, chain, self._vain[job], slots.give_up).play(sweep.scenario)
        self._testbed.check_cancelled()  # half a trial is no result
        self.finished += 1
        return self._store.save_history(sweep.trial_id(chain), history)

    @contextlib.contextmanager
    def _testbed_for(self, sweep: Sweep, blank: History, chain: Chain, *, moves: bool) -> Iterator[Testbed]:
        job = sweep.job
        self._testbed.check_cancelled()
        if own_cluster.is_needed(self._testbed, job):
            with own_cluster.if_needed(self._testbed, job) as testbed:
                yield testbed
        elif moves or job.model_dump_json() in self._on_spares:
            with self._spares.lend(job) as testbed:
                yield testbed
        else:
            is_wide = blank.profile.is_cluster_wide or job.runs_containers
            with self._cluster.hold(alone=is_wide or any(fault.exclusive for fault in chain)):
                yield self._testbed

    def history(self, sweep: Sweep, played: Played) -> History:
        return replace(self._store.history(played), job=sweep.job)

    def revise(self, played: Played, change: Callable[[History], History]) -> None:
        """Store a history again with what has been learnt since. Its events keep all but their aliases."""
        with self._lock:
            self._store.replace_history(played, change(self._store.history(played)))

    def idle(self) -> None:
        """Wait for the trials under way, and forget those that gave up."""
        wait(self._played.values())
        self._played = {key: future for key, future in self._played.items() if not future.exception()}

    def close(self) -> None:
        self._threads.shutdown()
        self._in_turn.shutdown()
        self._spares.close()
