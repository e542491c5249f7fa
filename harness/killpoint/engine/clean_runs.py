"""A sweep's trials with no fault, and what is measured from them."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import replace

from killpoint.engine import baseline
from killpoint.engine.pool import Played, TrialPool, is_heavy
from killpoint.engine.sweep import Sweep
from killpoint.model import events as e
from killpoint.model import naming
from killpoint.model.baseline import Profile
from killpoint.model.history import History
from killpoint.scenarios.catalog import RUN_TWICE

CLOCK_TICK = 1.2  # seconds between two runs, so that a name or a field that holds the time differs
_REPEATS, _FURTHER, _FOR_A_RACE = 2, 3, 10


class CleanRuns:
    def __init__(self, sweep: Sweep, pool: TrialPool, profile: Profile) -> None:
        self._sweep = sweep
        self._pool = pool
        self.blank = replace(sweep.blank(), profile=profile)
        self._attempts = 0
        self._others: list[History] = []  # clean as far as they go, but played otherwise
        self._twice: list[History] = []
        self.runs: dict[Played, History] = {}  # those that gave an answer, and the first in any case
        self.names = dict(profile.names)
        self.learnt = self.blank  # the blank history of a trial with faults
        self.varying: list[str] = []
        self.unswept: list[str] = []
        self.problems: list[str] = []

    @property
    def first(self) -> History:
        return next(iter(self.runs.values()))

    def begin(self, *, is_urgent: bool = False) -> Played:
        """The repeats overlap the first if each is long, or if a long wait cannot begin before they end."""
        sweep, pool = self._sweep, self._pool
        if (self.blank.profile.holds or is_urgent) and sweep.faults and not pool.takes_turns(sweep):
            for attempt in range(_REPEATS + 1):
                pool.trial(sweep, self.blank, (), attempt)
                time.sleep(CLOCK_TICK)
            if sweep.lingers and sweep.job.is_operator and not self.blank.profile.holds:
                self.start(sweep.scenario.life[:1])  # the pool has it under way when the sweep asks for it
        first = pool.history(sweep, played := pool.first(sweep, self.blank))
        if first.of(e.LeftNamespace):
            pool.reconsider(sweep)
            return self._begin_again(is_cluster_wide=True)
        takes_leases = sweep.job.is_operator and any(write.kind == "Lease" for write in first.writes())
        if takes_leases and not self.blank.profile.takes_leases:
            return self._begin_again(takes_leases=True)
        self.runs[played] = first
        self.measure()
        return played

    def _begin_again(self, **known: bool) -> Played:
        self.blank.profile = self.blank.profile.model_copy(update=known)
        return self.begin()

    def start(self, lingers: Sequence[str] = ()) -> Future[Played]:
        """One more, with what the first has shown of how to play it."""
        self._attempts += 0 if lingers else 1
        known = self.learnt.profile.model_copy(update={"names": {}})
        attempt = ("lingers", *lingers) if lingers else self._attempts
        return self._pool.trial(
            self._sweep, replace(self.blank, profile=known, lingers=list(lingers)), (), attempt
        )

    def repeat(self, times: int = 0) -> None:
        times = times or (1 if is_heavy(self.first) and not self._sweep.job.is_operator else _REPEATS)
        futures = [self.start() for _ in range(times - 1)]
        time.sleep(max(0, CLOCK_TICK - self.first.seconds))
        found = self.wait_for([*futures, self.start()])
        if any(run.problems for run in found.values()) and not self._pool.takes_turns(self._sweep):
            self._pool.keep_apart(self._sweep)  # two copies may need one port, or one file
            self.problems.clear()
            found = self.wait_for([self.start() for _ in range(times)])
        self.runs |= {played: run for played, run in found.items() if not run.problems}
        self.measure()

    def wait_for(self, futures: Iterable[Future[Played]]) -> dict[Played, History]:
        found = {future.result(): self._pool.history(self._sweep, future.result()) for future in futures}
        self.problems += [problem for run in found.values() for problem in run.problems[:1]]
        return found

    def look_closer(self, others: Iterable[History]) -> None:
        """Before a difference from a few clean runs is reported, see whether more of them differ too."""
        sweep, twice = self._sweep, []
        if sweep.scenario.rerun and sweep.scenario.life and not sweep.job.is_operator:
            blank = replace(self.learnt, scenario=RUN_TWICE.name, baseline=None)
            twice = [self._pool.trial(replace(sweep, scenario=RUN_TWICE), blank)]
        self._others = [run for run in others if not run.problems and run.compared_marks()]
        self.repeat(1 if is_heavy(self.first) else _FURTHER)
        self._twice = [run for f in twice if not (run := self._pool.history(sweep, f.result())).problems]
        self.measure()

    def look_for_race(self) -> None:
        """Two handlers that write one field can finish in the same order many times in a row."""
        self.repeat(_FOR_A_RACE)

    def measure(self) -> None:
        names = naming.learn([baseline.names_in(run) for run in self.runs.values()])
        self.names = names if len(self.runs) > 1 else dict(self.blank.profile.names)
        self.runs = {played: run.renamed(self.names) for played, run in self.runs.items()}
        cleans = list(self.runs.values())
        controls = [run.renamed(self.names) for run in (*self._others, *self._twice)]
        plan, unswept = baseline.steps(cleans)
        learnt, varying = baseline.learn(cleans, controls)
        if not self._twice:  # a second run is meant to differ
            self.varying = varying
        if not controls:
            self.unswept = list(map(str, unswept))
        self.learnt = replace(self.blank, profile=baseline.profile(cleans), plan=plan, baseline=learnt)
