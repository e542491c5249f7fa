"""Works through one sweep: the clean runs, a fault at each step, then the steps behind those faults."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import combinations

from killpoint.base.errors import Cancelled
from killpoint.checks import CHECKS
from killpoint.engine import baseline, plan
from killpoint.engine.clean_runs import CLOCK_TICK, CleanRuns
from killpoint.engine.pool import Played, TrialPool
from killpoint.engine.sweep import Sweep
from killpoint.faults import Chain, Place
from killpoint.model import events as e
from killpoint.model import late_writes, naming
from killpoint.model.baseline import Profile
from killpoint.model.history import History
from killpoint.model.waiting import Hold, Reason
from killpoint.report.text import count
from killpoint.results import known, verdicts
from killpoint.results.models import TrialResult
from killpoint.testbed.testbed import Testbed

_ATTEMPTS = 3  # at a trial whose step did not come
_LINGERING, _LINGERING_ELSEWHERE = 12, 2  # trials with faults, in a job's plain life and in other scenarios
_PHASES = {"completes": "finish", "fails": "failure"}
_SHORTER = "it fails with less too: "
Cause = tuple[str, str]  # an alias, and what is wrong with it


def causes(result: TrialResult) -> set[Cause]:
    return {(violation.alias, violation.cause) for violation in result.violations}


@dataclass
class _Entry:
    chain: Chain
    result: TrialResult
    blank: History


class SweepRunner:
    """Runs in a thread of its own, so that one sweep's clean trial overlaps another's faults."""

    def __init__(
        self,
        sweep: Sweep,
        testbed: Testbed,
        pool: TrialPool,
        accepted: Sequence[known.Known],
        announce: Callable[[str], None],
    ) -> None:
        self.sweep = sweep
        self.unreached: list[str] = []
        self.unswept: list[str] = []
        self.named_steps: dict[str, bool] = {}  # by fault, whether this of the job's sweeps has its write
        self._testbed = testbed
        self._pool = pool
        self._accepted = accepted
        self._announce = announce
        self._entries: list[_Entry] = []
        self._skipped: list[TrialResult] = []
        self._clean = CleanRuns(sweep, pool, Profile())

    @property
    def results(self) -> list[TrialResult]:
        """As they come, so that an interrupted run keeps them."""
        found = [entry.result for entry in self._entries]
        return found[:1] + self._skipped + found[1:]

    def run(self) -> None:
        if holds := self._sweep_once():
            late = max(hold.seconds for hold in holds.values())
            self._announce(f"the subject writes late, so the sweep starts again and waits {late:.0f} s")
            profile = self._clean.learnt.profile.model_copy(update={"holds": holds, "names": {}})
            self._clean = CleanRuns(self.sweep, self._pool, profile)
            self._entries, self._skipped, self.unreached = [], [], []
            self._sweep_once()

    def _sweep_once(self) -> dict[str, Hold]:
        """If a trial that lingers sees a late write, it stops, and says how long all have to wait."""
        sweep, clean = self.sweep, self._clean
        played = clean.begin()
        if clean.first.of(e.FinishUnreached) and not clean.first.problems:
            role = "finisher" if sweep.job.roles.finisher else "driver"
            phase = _PHASES.get(sweep.scenario.name, sweep.scenario.name)
            self.unreached.append(f"the job's {phase} was never reached: no {role} pod ran")
            return {}
        self._entries.append(_Entry((), self._judge((), played), sweep.blank()))
        if clean.first.problems:  # its steps would not be the job's
            return {}

        phases = self._lingering_phases()
        in_turn = self._pool.takes_turns(sweep)
        lingering = [clean.start([phase]) for phase in phases if not in_turn and sweep.scenario.life]
        if self._needs_repeats():
            clean.repeat()
            self._revise()
        visited = plan.places(clean.first, clean.learnt.plan, sweep.where)
        chains = self._fitting(visited)
        first = plan.trials(chains, visited, len(clean.learnt.plan))
        first += plan.trials(plan.with_edits(chains), visited, 0) if sweep.depth > 1 else []
        more = ", and more for the steps that their faults bring about" if sweep.depth > 1 else ""
        self._announce(f"{count(len(visited), 'step')}, so {count(1 + len(first), 'trial')}{more}")

        further = self._start_lingering(first, phases)
        if in_turn and phases and not first:
            lingering = [clean.start(phases)]
        self._entries.extend(self._play(list(dict.fromkeys(first)), clean.learnt))
        lingered = clean.wait_for(lingering)
        watched = [self._pool.history(sweep, future.result()) for future in further]
        runs = [*clean.runs.values(), *(run.renamed(clean.names) for run in lingered.values()), *watched]
        usual = {step.key for step in clean.learnt.plan if not step.varies} if len(clean.runs) > 1 else None
        if not clean.first.profile.holds and (holds := late_writes.holds(runs, usual)):
            return holds
        if sweep.depth > 1:
            self._go_deeper(chains)
        self._cut_down()
        self._double_check(lingered)
        self._note_gaps()
        return {}

    # Waiting for late writes

    def _lingering_phases(self) -> Sequence[str]:
        first, job = self._clean.first, self.sweep.job
        has_exited = any(mark.reason == Reason.EXITED for mark in first.of(e.Mark)[:1])
        if has_exited or first.profile.holds or not job.has_program or job.times.patience <= job.times.settle:
            return ()
        if self._pool.takes_turns(self.sweep) and e.SETTLED not in self.sweep.scenario.life:
            return ()  # each would keep all others waiting
        return self.sweep.scenario.life or (e.END,)

    def _start_lingering(self, chains: Sequence[Chain], phases: Sequence[str]) -> list[Future[Played]]:
        """Before the others, so that these wait while those run."""
        sweep, pool, learnt = self.sweep, self._pool, self._clean.learnt
        if not phases:
            return []
        if pool.takes_turns(sweep):
            return [
                pool.trial(sweep, replace(learnt, lingers=list(phases)), c) for c in plan.lingering(chains, 1)
            ]
        chosen = plan.lingering(chains, _LINGERING if e.SETTLED in phases else _LINGERING_ELSEWHERE)
        return [
            *(pool.trial(sweep, replace(learnt, lingers=[phases[0]]), chain) for chain in chosen),
            *(pool.trial(sweep, replace(learnt, lingers=[p]), c, p) for p in phases[1:] for c in chosen[:1]),
        ]

    # Measuring what varies

    def _needs_repeats(self) -> bool:
        sweep, clean = self.sweep, self._clean
        chains = [variant for chain in sweep.faults for variant in plan.variants(clean.first, chain)]
        visited = plan.places(clean.first, clean.learnt.plan, sweep.where)
        planned = plan.trials(chains, visited, len(clean.learnt.plan))
        has_steps = any(fault.step for chain in planned for fault in chain)
        return sweep.job.has_program and (has_steps or bool(planned and clean.first.mark(e.SETTLED)))

    def _double_check(self, lingered: dict[Played, History]) -> None:
        """A finding must not rest on what is random: a field that few runs agree on, or a name."""
        clean, learnt = self._clean, self._clean.learnt
        violations = [v for entry in self._entries if entry.chain for v in entry.result.violations]
        if any(CHECKS[violation.check].compares for violation in violations):
            clean.look_closer(lingered.values())
        names = clean.names | clean.further_names
        for entry in list(self._entries):
            history = (
                self._pool.history(self.sweep, entry.result.history) if entry.result.violations else None
            )
            blamed = {
                naming.plain(v.kind, v.name, history.namespace) for v in entry.result.violations if history
            }
            own = baseline.names_in(history) if history else []
            if any(naming.pattern_of(names, name) is None for name in blamed.intersection(own)):
                time.sleep(max(0, CLOCK_TICK - entry.result.seconds))
                again = self._pool.trial(self.sweep, entry.blank, entry.chain, "names").result()
                runs = [own, baseline.names_in(self._pool.history(self.sweep, again))]
                names |= naming.learn(
                    [[n for n in run if naming.pattern_of(names, n) is None] for run in runs]
                )
        if names != learnt.profile.names or clean.learnt.baseline != learnt.baseline:
            self._revise(names)
        for played in (*list(clean.runs)[1:], *lingered):
            self._pool.revise(played, lambda history: history.renamed(names))
            result = self._judge((), played)
            if causes(result) - set().union(
                *(causes(each.result) for each in self._entries if not each.chain)
            ):
                self._entries.insert(1, _Entry((), result, self.sweep.blank()))  # it does not fail every time

    def _revise(self, names: naming.Names | None = None) -> None:
        """Give every trial so far what is now known, and judge it again."""
        learnt, names = self._clean.learnt, names or self._clean.names

        def revised(history: History) -> History:
            history = history.renamed(names)
            if history.faults:
                aliases = [step.alias for step in learnt.plan] + [
                    s.alias for s in history.plan[len(learnt.plan) :]
                ]
                history.plan = [
                    s.model_copy(update={"alias": a}) for s, a in zip(history.plan, aliases, strict=True)
                ]
                history.profile = learnt.profile.model_copy(update={"names": names})
                history.baseline = learnt.baseline
            return history

        for entry in self._entries:
            self._pool.revise(entry.result.history, revised)
            notes = [note for note in entry.result.notes if note.startswith(_SHORTER)]
            entry.result = self._judge(entry.chain, entry.result.history)
            entry.result.notes += notes

    def _note_gaps(self) -> None:
        clean = self._clean
        self.unreached += [
            f"a repeat of the clean run gave no answer: {problem}" for problem in clean.problems
        ]
        if clean.unswept:
            self.unswept = [
                f"these writes are not in every clean run, and were not swept: {'; '.join(clean.unswept)}"
            ]
        if clean.varying:
            self.unreached.append(
                f"these vary between clean runs, and are not compared: {'; '.join(clean.varying)}"
            )

    # Playing

    def _fitting(self, visited: dict[int, Place]) -> list[Chain]:
        """The sweep's faults, each with its value. One that can go nowhere is named."""
        sweep, steps = self.sweep, len(self._clean.learnt.plan)
        is_hosted = self._testbed.is_hosted(sweep.job)
        chains, unfit = [], []
        for chain in [
            variant for given in sweep.faults for variant in plan.variants(self._clean.first, given)
        ]:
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
        if unfit and sweep.where == "everywhere":
            self.unreached.append(f"no step of the clean run suits {', '.join(unfit)}")
        return chains

    def _skip(self, chain: Chain, reason: str) -> None:
        sweep = self.sweep
        self._skipped.append(verdicts.skipped(sweep.job, reason, id=sweep.trial_id(chain), suite=sweep.suite))

    def _judge(self, chain: Chain, played: Played, history: History | None = None) -> TrialResult:
        sweep = self.sweep
        history = history or self._pool.history(sweep, played)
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

    def _play(self, chains: Sequence[Chain], blank: History) -> Iterator[_Entry]:
        pool, sweep = self._pool, self.sweep
        together_first = sorted(chains, key=lambda chain: any(fault.exclusive for fault in chain))
        for chain, future in [(chain, pool.trial(sweep, blank, chain)) for chain in together_first]:
            with contextlib.suppress(Cancelled):
                played = future.result()
                for attempt in range(1, _ATTEMPTS + 1):
                    result = self._judge(chain, played, history := pool.history(sweep, played))
                    did_nothing = not (history.problems or result.violations) and verdicts.misfires(history)
                    if not (did_nothing and sweep.job.is_operator and attempt < _ATTEMPTS):
                        break
                    played = pool.trial(sweep, blank, chain, attempt).result()
                is_implied = result.verdict == "inconclusive" and any(fault.implied for fault in chain)
                if is_implied and verdicts.none_applies(history, sweep.checks):
                    self.unreached.append(f"no check of this sweep can judge {chain[-1].spec}")
                else:
                    yield _Entry(chain, result, blank)
        self._testbed.check_cancelled()

    def _go_deeper(self, chains: Sequence[Chain]) -> None:
        """Sweep each new step once: behind the simplest fault that shows it, at its latest step."""
        pool, sweep, faults, learnt = self._pool, self.sweep, plan.singles(chains), self._clean.learnt
        rank = {fault.spec: number for number, (fault,) in enumerate(faults)}
        passed = [
            p for p in self._entries if len(p.chain) == 1 and p.result.verdict == "pass" and p.chain[0].step
        ]
        passed.sort(key=lambda entry: (rank.get(entry.chain[0].spec, 0), -(entry.chain[0].step or 0)))
        parents: dict[object, _Entry] = {}
        for entry in passed:
            for step in plan.revealed(pool.history(sweep, entry.result.history)):
                parents.setdefault(step.key, entry)

        # As with a clean run, a step counts only if it comes a second time, which also measures its name.
        futures = {p.chain: (p, pool.trial(sweep, learnt, p.chain, _ATTEMPTS)) for p in parents.values()}
        pairs = {
            chain: [pool.history(sweep, played) for played in (parent.result.history, future.result())]
            for chain, (parent, future) in futures.items()
        }
        names = dict(learnt.profile.names)
        for runs in pairs.values():
            names |= naming.learn(
                [[n for n in baseline.names_in(r) if not naming.pattern_of(names, n)] for r in runs]
            )
        blank = replace(
            learnt, plan=list(learnt.plan), profile=learnt.profile.model_copy(update={"names": names})
        )
        deeper, swept = [], set()
        for parent, (once, twice) in pairs.items():
            again = {step.key for step in plan.revealed(twice.renamed(names))}
            for step, place in plan.revealed(once.renamed(names)).items():
                if step.key in swept:
                    continue
                swept.add(step.key)
                if step.key not in again:
                    self.unreached.append(
                        f"{step} came only once after {sweep.trial_id(parent)}, and is left out"
                    )
                    continue
                number = len(blank.plan) + 1
                blank.plan.append(step.model_copy(update={"number": number, "behind": True}))
                deeper += [(*parent, replace(fault, step=number)) for (fault,) in faults if fault.fits(place)]
        new = len(blank.plan) - len(learnt.plan)
        self._announce(f"{count(new, 'step')} behind a first fault, so {count(len(deeper), 'more trial')}")
        self._clean.further_names = {
            name: examples for name, examples in names.items() if name not in learnt.profile.names
        }
        self._entries.extend(self._play(deeper, blank))

    def _cut_down(self) -> None:
        """Find the faults that matter, for each finding that only chains have shown."""
        tried: set[Cause] = set()
        for entry in [each for each in self._entries if len(each.chain) > 1 and not each.result.known]:
            shorter = set().union(
                *(causes(s.result) for s in self._entries if len(s.chain) < len(entry.chain))
            )
            if wanted := causes(entry.result) - shorter - tried:
                tried |= wanted
                self._shorten(entry, wanted)
        for entry in (each for each in self._entries if len(each.chain) > 1 and each.result.violations):
            parts = [part for part in self._entries if set(part.chain) < set(entry.chain)]
            enough = [part for part in parts if causes(entry.result) <= causes(part.result)]
            for least in sorted(enough, key=lambda part: len(part.chain))[:1]:
                entry.result.notes.append(_SHORTER + least.result.id)

    def _shorten(self, entry: _Entry, wanted: set[Cause]) -> None:
        steps, done = entry.blank.plan, {each.chain for each in self._entries}
        for size in range(1, len(entry.chain)):
            parts = [
                part
                for part in combinations(entry.chain, size)
                if part not in done and not (part[0].step and steps[part[0].step - 1].behind)
            ]
            if enough := [each for each in self._play(parts, entry.blank) if causes(each.result) & wanted]:
                return self._entries.append(enough[0])
        return None

    def confirm(self, result: TrialResult, cause: Cause, times: int) -> int | None:
        """In how many replays of one of its trials a cause shows. None for another sweep's trial."""
        entry = next((entry for entry in self._entries if entry.result is result), None)
        if entry is None:
            return None
        blank = self._pool.history(self.sweep, result.history)
        futures = [self._pool.trial(self.sweep, blank, entry.chain, ("confirm", n)) for n in range(times)]
        return sum(cause in causes(self._judge(entry.chain, future.result())) for future in futures)
