"""A sweep: a clean trial, then one trial for each step and fault."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from killpoint.checks import COMPARING
from killpoint.engine import plan
from killpoint.faults import Chain
from killpoint.model.history import History
from killpoint.model.job import Job
from killpoint.scenarios.catalog import Scenario
from killpoint.testbed.testbed import Testbed
from killpoint.trial.trial import Trial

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
    depth: int = 1
    named: Sequence[str] = ()  # checks that the user asked for, beside the job's own

    @property
    def compares(self) -> bool:
        # Without roles, only the clean run shows which objects should carry a flavor.
        infers = "flavor-persistence" in self.checks and "flavors" not in self.job.features
        return infers or any(name in COMPARING for name in self.checks)

    def crowds(self, testbed: Testbed) -> bool:
        return self.scenario.crowded and testbed.cluster.has_small_nodes

    def trial_id(self, chain: Chain) -> str:
        words = ["-".join(filter(None, [fault.label, str(fault.step or "")])) for fault in chain]
        return self.prefix + ("+".join(words) or "clean")


def blank(job: Job, scenario: Scenario, learnt: History | None = None) -> History:
    """A history in which nothing has happened yet, with what another has learnt from the clean run."""
    history = History(
        job=job,
        scenario=scenario.name,
        settle=job.settle or DEFAULT_SETTLE,
        timeout=job.timeout or DEFAULT_TIMEOUT,
    )
    for name in ("plan", "expected", "root_alias", "baseline", "restless") if learnt else ():
        setattr(history, name, getattr(learnt, name))
    return history


def play(
    testbed: Testbed,
    history: History,
    scenario: Scenario,
    chain: Chain,
    *,
    patient: bool = False,
    make_way: Callable[[], None] = lambda: None,
) -> History:
    trial = Trial(testbed, history, chain, patient=patient, make_way=make_way)
    trial.play(scenario.moves, flavor=scenario.flavor, rerun=scenario.rerun)
    return history
