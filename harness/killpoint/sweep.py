"""A sweep: a clean trial, then one trial for each step and fault."""

from collections.abc import Sequence
from dataclasses import dataclass

from killpoint import plan
from killpoint.checks import progress
from killpoint.faults import Chain
from killpoint.history import SETTLED, History
from killpoint.lab import Lab
from killpoint.scenario import Scenario
from killpoint.subject import Job
from killpoint.trial import Trial

DEFAULT_SETTLE = 5.0
DEFAULT_TIMEOUT = 60.0


@dataclass(frozen=True)
class Sweep:
    suite: str
    job: Job
    scenario: Scenario
    faults: Sequence[Chain]
    checks: Sequence[str]
    where: plan.Where = plan.everywhere
    prefix: str = ""  # of its trials' ids

    @property
    def exclusive(self) -> bool:
        return any(fault.exclusive for chain in self.faults for fault in chain)

    def trial_id(self, chain: Chain) -> str:
        words = ["-".join(filter(None, [fault.label, str(fault.step or "")])) for fault in chain]
        return self.prefix + ("+".join(words) or "clean")


def blank(job: Job, scenario: Scenario, clean: History | None = None) -> History:
    """A history in which nothing has happened yet, with what was learnt from the clean run."""
    history = History(
        job=job,
        scenario=scenario.name,
        settle=job.settle or DEFAULT_SETTLE,
        timeout=job.timeout or DEFAULT_TIMEOUT,
    )
    if clean:
        history.plan = clean.steps()
        history.root_alias = clean.root_alias
        if settled := clean.mark(SETTLED):
            history.expected = progress.made(clean, clean.state(settled.seen))
    return history


def play(lab: Lab, history: History, scenario: Scenario, chain: Chain) -> History:
    Trial(lab, history, chain).play(scenario.moves, flavor=scenario.flavor, rerun=scenario.rerun)
    return history
