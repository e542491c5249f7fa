"""The few trials of a sweep that are watched for --patience, in case the subject writes late."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from itertools import product

from killpoint.engine import controls, plan
from killpoint.engine.clean_runs import CleanRuns
from killpoint.engine.pool import Played, TrialPool
from killpoint.engine.sweep import Sweep
from killpoint.faults import Chain
from killpoint.model import events as e
from killpoint.model import late_writes
from killpoint.model.history import History
from killpoint.model.waiting import Hold, Reason

_MOST, _MOST_ELSEWHERE = 12, 2  # trials with faults, in a job's plain life and in other scenarios


class Lingering:
    """They start before the other trials, and wait while those run."""

    def __init__(self, sweep: Sweep, pool: TrialPool, clean: CleanRuns) -> None:
        self._sweep = sweep
        self._pool = pool
        self._clean = clean
        self._phases = self._choose_phases()
        side_by_side = sweep.scenario.life and not pool.takes_turns(sweep)
        self._cleans = [clean.start([phase]) for phase in self._phases if side_by_side]
        self._faulted: list[Future[Played]] = []

    def _choose_phases(self) -> Sequence[str]:
        sweep, first, times = self._sweep, self._clean.first, self._sweep.job.times
        has_exited = any(mark.reason == Reason.EXITED for mark in first.of(e.Mark)[:1])
        if has_exited or first.profile.holds or times.patience <= times.settle:
            return ()
        if not (sweep.lingers and sweep.job.has_program):
            return ()
        if self._pool.takes_turns(sweep) and e.SETTLED not in sweep.scenario.life:
            return ()  # each would keep all others waiting
        alive = [mark.name for mark in first.of(e.Mark) if mark.reason != Reason.EXITED]
        return [phase for phase in alive if e.phase_kind(phase) in (sweep.scenario.life or (e.END,))]

    @property
    def seconds(self) -> float:
        return self._sweep.job.times.patience if self._phases else 0

    def start(self, chains: Sequence[Chain]) -> None:
        """The pool plays each trial once, so those chosen here linger when the sweep asks for them."""
        phases = self._phases
        # A trial that has controls cannot begin before they have ended.
        chains = [chain for chain in chains if not controls.needs(self._sweep, chain, self._clean.learnt)]

        def play(chain: Chain, lingers: Sequence[str], attempt: object = 0) -> None:
            blank = replace(self._clean.learnt, lingers=list(lingers))
            self._faulted.append(self._pool.trial(self._sweep, blank, chain, attempt))

        if phases and self._pool.takes_turns(self._sweep):
            for chain in plan.lingering(chains, 1):
                play(chain, phases)
            if not (self._faulted or self._cleans):
                self._cleans.append(self._clean.start(phases))
        elif phases:
            for chain in (
                chosen := plan.lingering(chains, _MOST if e.SETTLED in phases else _MOST_ELSEWHERE)
            ):
                play(chain, phases[:1])
            for phase, chain in product(phases[1:], chosen[:1]):
                play(chain, [phase], phase)

    def finish(self) -> tuple[dict[Played, History], dict[str, Hold]]:
        """The clean ones, and how long all trials have to wait in each phase, if any saw a late write."""
        clean, cleans = self._clean, self._clean.wait_for(self._cleans)
        runs = [*clean.runs.values(), *(run.renamed(clean.names) for run in cleans.values())]
        runs += [self._pool.history(self._sweep, future.result()) for future in self._faulted]
        usual = {step.key for step in clean.learnt.plan if not step.varies} if len(clean.runs) > 1 else None
        # The sweep that it builds on speaks for the phases that they share.
        own = self._phases if self._sweep.builds_on else None
        return cleans, {} if clean.first.profile.holds else late_writes.holds(runs, usual, own)
