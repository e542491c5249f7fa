"""Works through one sweep: the clean runs, a fault at each step, then the steps behind those faults."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from killpoint.base.errors import Cancelled
from killpoint.engine import baseline, plan
from killpoint.engine.pool import Played, TrialPool
from killpoint.engine.sweep import Sweep, blank
from killpoint.faults import Chain, Place
from killpoint.model.history import History
from killpoint.model.steps import Step
from killpoint.report.text import count
from killpoint.results import known, verdicts
from killpoint.results.models import TrialResult
from killpoint.testbed.testbed import Testbed

_ATTEMPTS = 3  # at a trial whose step did not come
_PHASES = {"completes": "finish", "fails": "failure"}
Cause = tuple[str, str]  # an alias, and what is wrong with it


def causes(result: TrialResult) -> set[Cause]:
    return {(violation.alias, violation.cause) for violation in result.violations}


@dataclass
class _Entry:
    chain: Chain
    result: TrialResult
    learnt: History


class SweepRunner:
    """Runs in a thread of its own, so that one sweep's clean trial overlaps another's faults."""

    def __init__(
        self,
        sweep: Sweep,
        testbed: Testbed,
        player: TrialPool,
        accepted: Sequence[known.Known],
        announce: Callable[[str], None],
    ) -> None:
        self.sweep = sweep
        self.results: list[TrialResult] = []  # as they come, so that an interrupted run keeps them
        self.unreached: list[str] = []
        self.named_steps: dict[str, bool] = {}  # by fault, whether this of the job's sweeps has its write
        self._testbed = testbed
        self._player = player
        self._accepted = accepted
        self._announce = announce
        self._entries: list[_Entry] = []
        self._learnt = blank(sweep.job, sweep.scenario)

    def explore(self) -> None:
        sweep = self.sweep
        clean, played = self._player.clean(sweep)
        if clean.did("unreached") and not clean.doubts:
            role = "finisher" if sweep.job.roles.finisher else "driver"
            phase = _PHASES.get(sweep.scenario.name, sweep.scenario.name)
            return self.unreached.append(f"the job's {phase} was never reached: no {role} pod ran")
        self._keep(_Entry((), self._judge((), clean, played), self._learnt))
        if clean.doubts:  # its steps would not be the job's
            return None
        self._learn(clean)
        visited = plan.places(clean, self._learnt.plan, sweep.where)
        chains = self._fitting(clean, visited)
        first = plan.trials(chains, visited, len(self._learnt.plan))
        deeper = plan.trials(plan.with_edits(chains), visited, 0) if sweep.depth > 1 else []
        more = ", and more for the steps that their faults bring about" * (sweep.depth > 1)
        self._announce(f"{count(len(visited), 'step')}, so {count(1 + len(first + deeper), 'trial')}{more}")
        self._play_all(list(dict.fromkeys(first + deeper)), self._learnt)
        if sweep.depth > 1:
            self._go_deeper(chains)
        return self._cut_down()

    def _learn(self, clean: History) -> None:
        sweep, cleans = self.sweep, [clean]
        baseline.learn(first := blank(sweep.job, sweep.scenario), cleans, compare=False)
        chains = [variant for chain in sweep.faults for variant in plan.variants(clean, chain)]
        if sweep.compares and plan.trials(
            chains, plan.places(clean, first.plan, sweep.where), len(first.plan)
        ):
            attempts = range(1, 3 if sweep.job.is_operator else 2)
            for future in [self._player.trial(sweep, first, (), attempt) for attempt in attempts]:
                again = self._player.history(sweep, future.result())
                cleans += [] if again.doubts else [again]
                self.unreached += [f"a repeat of the clean run gave no answer: {d}" for d in again.doubts[:1]]
                result = self._judge((), again, future.result())
                if causes(result) - set().union(*map(causes, self.results)):  # it does not fail every time
                    self._keep(_Entry((), result, self._learnt))
        if varying := baseline.learn(self._learnt, cleans, compare=sweep.compares):
            self.unreached.append(f"these vary between clean runs, and are left out: {'; '.join(varying)}")

    def _fitting(self, clean: History, visited: dict[int, Place]) -> list[Chain]:
        """The sweep's faults, each with its value. One that can go nowhere is named."""
        sweep, steps = self.sweep, len(self._learnt.plan)
        is_hosted = self._testbed.is_hosted(sweep.job)
        chains, unfit = [], []
        for chain in [variant for given in sweep.faults for variant in plan.variants(clean, given)]:
            spec = "+".join("@".join(filter(None, (fault.spec, fault.wanted))) for fault in chain)
            if is_hosted:
                self._skip(chain, f"{spec} needs the proxy, which a scheduler in a pod does not use")
            elif any(f.exclusive and f.implied for f in chain) and not self._testbed.may_restart(sweep.job):
                self.unreached.append(f"{spec} is left out of `all`: it needs --restart-schedulers here")
            else:
                chains.append(chain)  # it may yet fit a step behind another fault
                is_placed = bool(plan.trials([chain], visited, steps))
                if any(fault.wanted and fault.implied for fault in chain):
                    self.named_steps[spec] = is_placed
                if is_placed or spec in self.named_steps:
                    continue
                if any(fault.implied for fault in chain):
                    unfit.append(spec)
                else:
                    self._skip(chain, f"{spec} fits no step of the clean run")
        if unfit and sweep.where is plan.everywhere:
            self.unreached.append(f"no step of the clean run suits {', '.join(unfit)}")
        return chains

    def _skip(self, chain: Chain, reason: str) -> None:
        sweep = self.sweep
        self.results.append(verdicts.skipped(sweep.job, reason, id=sweep.trial_id(chain), suite=sweep.suite))

    def _judge(self, chain: Chain, history: History, played: Played) -> TrialResult:
        sweep = self.sweep
        result = verdicts.judge(
            history,
            sweep.checks,
            self._accepted,
            id=sweep.trial_id(chain),
            suite=sweep.suite,
            named=sweep.named,
        )
        result.history = played
        return result

    def _keep(self, entry: _Entry) -> None:
        self._entries.append(entry)
        self.results.append(entry.result)

    def _play(self, chains: Sequence[Chain], learnt: History) -> Iterator[_Entry]:
        player, sweep = self._player, self.sweep
        together_first = sorted(chains, key=lambda chain: any(fault.exclusive for fault in chain))
        for chain, future in player.trials(sweep, learnt, together_first):
            with contextlib.suppress(Cancelled):
                played = future.result()
                for attempt in range(1, _ATTEMPTS + 1):
                    result = self._judge(chain, history := player.history(sweep, played), played)
                    is_in_vain = not (history.doubts or result.violations) and verdicts.misfires(history)
                    if not (is_in_vain and sweep.job.is_operator and attempt < _ATTEMPTS):
                        break
                    played = player.trial(sweep, learnt, chain, attempt).result()
                is_implied = result.verdict == "inconclusive" and any(fault.implied for fault in chain)
                if is_implied and verdicts.is_moot(history, sweep.checks):
                    self.unreached.append(f"no check of this sweep can judge {chain[-1].spec}")
                else:
                    yield _Entry(chain, result, learnt)
        self._testbed.check_cancelled()

    def _play_all(self, chains: Sequence[Chain], learnt: History) -> None:
        for entry in self._play(chains, learnt):
            self._keep(entry)

    def _go_deeper(self, chains: Sequence[Chain]) -> None:
        """Sweep each new step once: behind the simplest fault that shows it, at its latest step."""
        player, sweep, faults = self._player, self.sweep, plan.singles(chains)
        rank = {fault.spec: number for number, (fault,) in enumerate(faults)}
        passed = [
            e for e in self._entries if len(e.chain) == 1 and e.result.verdict == "pass" and e.chain[0].step
        ]
        passed.sort(key=lambda e: (rank.get(e.chain[0].spec, 0), -(e.chain[0].step or 0)))
        claims: dict[object, tuple[Chain, Step, Place]] = {}
        for entry in passed:
            for step, place in plan.revealed(player.history(sweep, entry.result.history)).items():
                claims.setdefault(step.key, (entry.chain, step, place))

        # As with a clean run, a step counts only if it comes a second time.
        parents = dict.fromkeys(chain for chain, _, _ in claims.values())
        futures = {chain: player.trial(sweep, self._learnt, chain, _ATTEMPTS) for chain in parents}
        again = {
            c: {s.key for s in plan.revealed(player.history(sweep, f.result()))} for c, f in futures.items()
        }
        learnt = blank(sweep.job, sweep.scenario, self._learnt)
        learnt.plan, deeper = list(learnt.plan), []
        for parent, step, place in claims.values():
            if step.key not in again[parent]:
                self.unreached.append(
                    f"{step} came only once after {sweep.trial_id(parent)}, and is left out"
                )
                continue
            number = len(learnt.plan) + 1
            learnt.plan.append(step.model_copy(update={"number": number, "behind": True}))
            deeper += [(*parent, replace(fault, step=number)) for (fault,) in faults if fault.fits(place)]
        new = len(learnt.plan) - len(self._learnt.plan)
        self._announce(f"{count(new, 'step')} behind a first fault, so {count(len(deeper), 'more trial')}")
        self._play_all(deeper, learnt)

    def _cut_down(self) -> None:
        """Find the faults that matter, for each finding that only chains have shown."""
        tried: set[Cause] = set()
        for entry in [e for e in self._entries if len(e.chain) > 1 and not e.result.known]:
            shorter = set().union(
                *(causes(e.result) for e in self._entries if len(e.chain) < len(entry.chain))
            )
            if wanted := causes(entry.result) - shorter - tried:
                tried |= wanted
                self._shorten(entry, wanted)
        for entry in (e for e in self._entries if len(e.chain) > 1 and e.result.violations):
            parts = [e for e in self._entries if set(e.chain) < set(entry.chain)]
            enough = [e for e in parts if causes(entry.result) <= causes(e.result)]
            for least in sorted(enough, key=lambda e: len(e.chain))[:1]:
                entry.result.notes.append(f"it fails with less too: {least.result.id}")

    def _shorten(self, entry: _Entry, wanted: set[Cause]) -> None:
        steps, done = entry.learnt.plan, {e.chain for e in self._entries}
        for size in range(1, len(entry.chain)):
            parts = [
                part
                for part in combinations(entry.chain, size)
                if part not in done and not (part[0].step and steps[part[0].step - 1].behind)
            ]
            if enough := [e for e in self._play(parts, entry.learnt) if causes(e.result) & wanted]:
                return self._keep(enough[0])
        return None

    def confirm(self, result: TrialResult, cause: Cause, times: int) -> int | None:
        """In how many replays of one of its trials a cause shows. None for another sweep's trial."""
        entry = next((entry for entry in self._entries if entry.result is result), None)
        if entry is None:
            return None
        player, sweep = self._player, self.sweep
        attempts = range(_ATTEMPTS + 1, _ATTEMPTS + 1 + times)
        futures = [player.trial(sweep, entry.learnt, entry.chain, attempt) for attempt in attempts]
        replays = (self._judge(entry.chain, player.history(sweep, f.result()), f.result()) for f in futures)
        return sum(cause in causes(replay) for replay in replays)
