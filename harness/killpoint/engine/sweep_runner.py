"""Works through one sweep: the clean runs, a fault at each step, then the steps behind those faults."""

from collections.abc import Callable, Sequence

from killpoint.engine import depth, double_check, plan
from killpoint.engine.clean_runs import CleanRuns
from killpoint.engine.lingering import Lingering
from killpoint.engine.pool import TrialPool
from killpoint.engine.sweep import Sweep
from killpoint.engine.sweep_trials import Cause, Entry, SweepTrials, causes
from killpoint.faults import Chain, Place
from killpoint.model import events as e
from killpoint.model.baseline import Profile
from killpoint.model.waiting import Hold
from killpoint.report.text import count
from killpoint.results import known, verdicts
from killpoint.results.models import TrialResult
from killpoint.testbed.testbed import Testbed

_PHASES = {"completes": "finish", "fails": "failure"}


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
        self.unswept: list[str] = []
        self.named_steps: dict[str, bool] = {}  # by fault, whether this of the job's sweeps has its write
        self._testbed = testbed
        self._announce = announce
        self._trials = SweepTrials(sweep, testbed, pool, accepted)
        self._skipped: list[TrialResult] = []
        self._clean = CleanRuns(sweep, pool, Profile())

    @property
    def unreached(self) -> list[str]:
        return self._trials.unreached

    @property
    def results(self) -> list[TrialResult]:
        """As they come, so that an interrupted run keeps them."""
        found = [entry.result for entry in self._trials.entries]
        return found[:1] + self._skipped + found[1:]

    def run(self) -> None:
        if holds := self._sweep_once():
            late = max(hold.seconds for hold in holds.values())
            self._announce(f"the subject writes late, so the sweep starts again and waits {late:.0f} s")
            profile = self._clean.learnt.profile.model_copy(update={"holds": holds, "names": {}})
            self._clean = CleanRuns(self.sweep, self._trials.pool, profile)
            self._trials.entries, self._trials.unreached, self._skipped = [], [], []
            self._sweep_once()

    def _sweep_once(self) -> dict[str, Hold]:
        """If a trial sees a late write, it stops, and says how long all have to wait."""
        sweep, clean, trials = self.sweep, self._clean, self._trials
        played = clean.begin()
        if clean.first.of(e.FinishUnreached) and not clean.first.problems:
            role = "finisher" if sweep.job.roles.finisher else "driver"
            phase = _PHASES.get(sweep.scenario.name, sweep.scenario.name)
            self.unreached.append(f"the job's {phase} was never reached: no {role} pod ran")
            return {}
        trials.entries.append(Entry((), trials.judge((), played), sweep.blank()))
        if clean.first.problems:  # its steps would not be the job's
            return {}

        lingering = Lingering(sweep, trials.pool, clean)
        if self._needs_repeats():
            clean.repeat()
            double_check.revise(trials, clean.learnt, clean.names)
        visited = plan.places(clean.first, clean.learnt.plan, sweep.where)
        chains = self._fitting(visited)
        first = plan.trials(chains, visited, len(clean.learnt.plan))
        first += plan.trials(plan.with_edits(chains), visited, 0) if sweep.depth > 1 else []
        more = ", and more for the steps that their faults bring about" if sweep.depth > 1 else ""
        self._announce(f"{count(len(visited), 'step')}, so {count(1 + len(first), 'trial')}{more}")

        lingering.start(first)
        trials.entries.extend(trials.play(list(dict.fromkeys(first)), clean.learnt))
        lingered, holds = lingering.finish()
        if holds:
            return holds
        names = depth.go_deeper(trials, clean.learnt, chains, self._announce) if sweep.depth > 1 else {}
        depth.cut_down(trials)
        double_check.run(trials, clean, lingered, names)
        self._note_gaps()
        return {}

    def _needs_repeats(self) -> bool:
        sweep, clean = self.sweep, self._clean
        chains = [variant for chain in sweep.faults for variant in plan.variants(clean.first, chain)]
        visited = plan.places(clean.first, clean.learnt.plan, sweep.where)
        planned = plan.trials(chains, visited, len(clean.learnt.plan))
        has_steps = any(fault.step for chain in planned for fault in chain)
        return sweep.job.has_program and (has_steps or bool(planned and clean.first.mark(e.SETTLED)))

    def _note_gaps(self) -> None:
        clean = self._clean
        self._trials.unreached += [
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

    def confirm(self, result: TrialResult, cause: Cause, times: int) -> int | None:
        """In how many replays of one of its trials a cause shows. None for another sweep's trial."""
        trials = self._trials
        entry = next((entry for entry in trials.entries if entry.result is result), None)
        if entry is None:
            return None
        blank = trials.history(result.history)
        futures = [trials.pool.trial(self.sweep, blank, entry.chain, ("confirm", n)) for n in range(times)]
        return sum(cause in causes(trials.judge(entry.chain, future.result())) for future in futures)
