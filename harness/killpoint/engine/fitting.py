"""Which of a sweep's faults have a step to go to. One that has none is named in the report."""

from collections.abc import Iterator, Sequence

from killpoint.engine import plan
from killpoint.engine.sweep import Sweep
from killpoint.faults import Chain, Place
from killpoint.model.history import History
from killpoint.results import verdicts
from killpoint.results.models import TrialResult
from killpoint.testbed.testbed import Testbed


def _spec(chain: Chain) -> str:
    return "+".join("@".join(filter(None, (fault.spec, fault.wanted))) for fault in chain)


class Fitting:
    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self.chains: list[Chain] = []  # each fault with its value
        self.placed: set[str] = set()
        self.unplaced: list[Chain] = []
        self.skipped: list[TrialResult] = []
        self.unreached: list[str] = []

    def fit(self, testbed: Testbed, clean: History, visited: dict[int, Place], steps: int) -> None:
        sweep, is_hosted = self.sweep, testbed.is_hosted(self.sweep.job)
        for chain in (variant for given in sweep.faults for variant in plan.variants(clean, given)):
            spec = _spec(chain)
            if is_hosted:
                self.skipped.append(
                    self.skip(chain, "needs the proxy, which a scheduler in a pod does not use")
                )
            elif any(f.exclusive and f.implied for f in chain) and not testbed.may_restart(sweep.job):
                self.unreached.append(f"{spec} is left out of `all`: it needs --restart-schedulers here")
            else:
                self.chains.append(chain)  # it may yet fit a step behind another fault
                if plan.trials([chain], visited, steps):
                    self.placed.add(spec)
                elif sweep.shares_faults or _is_implied(chain):
                    self.unplaced.append(chain)
                else:
                    self.skipped.append(self.skip(chain))

    def skip(self, chain: Chain, why: str = "fits no step of the clean run") -> TrialResult:
        sweep = self.sweep
        name = sweep.prefix + _spec(chain) if any(fault.wanted for fault in chain) else sweep.trial_id(chain)
        return verdicts.skipped(sweep.job, f"{_spec(chain)} {why}", id=name, suite=sweep.suite)


def _is_implied(chain: Chain) -> bool:
    return any(fault.implied for fault in chain)


def never_placed(fittings: Sequence[Fitting]) -> Iterator[tuple[Sweep, list[TrialResult], str]]:
    """Of the faults that no sweep of their job had a step for: a skip for each named one, and a remark."""
    seen = {(each.sweep.job.name, each.sweep.suite, spec) for each in fittings for spec in each.placed}
    for each in fittings:
        sweep = each.sweep
        left = [chain for chain in each.unplaced if (sweep.job.name, sweep.suite, _spec(chain)) not in seen]
        seen |= {(sweep.job.name, sweep.suite, _spec(chain)) for chain in left}
        implied = [_spec(chain) for chain in left if _is_implied(chain) and sweep.where == "everywhere"]
        remark = f"no step of the clean run suits {', '.join(implied)}" if implied else ""
        yield sweep, [each.skip(chain) for chain in left if not _is_implied(chain)], remark
