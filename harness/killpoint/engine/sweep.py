"""A sweep: clean trials, then one trial for each step and fault."""

from collections.abc import Sequence
from dataclasses import dataclass

from killpoint.faults import Chain
from killpoint.model.history import History
from killpoint.model.job import Job
from killpoint.testbed.testbed import Testbed
from killpoint.trial.trial import Scenario


@dataclass(frozen=True)
class Sweep:
    suite: str
    job: Job
    scenario: Scenario
    faults: Sequence[Chain]
    checks: Sequence[str]
    where: str = "everywhere"  # one of `plan.WHERE`
    prefix: str = ""  # of its trials' ids
    depth: int = 1
    named: Sequence[str] = ()  # checks that the user asked for, beside the job's own
    builds_on: str = ""  # the scenario of another of the job's sweeps, whose clean run it starts from
    shares_faults: bool = False  # with the job's other sweeps, so a fault has to fit only one of them
    lingers: bool = True  # a few of its trials are watched for --patience

    def blank(self) -> History:
        """A history in which nothing has happened yet, and nothing is known of the subject."""
        return History(job=self.job, scenario=self.scenario.name)

    def crowds(self, testbed: Testbed) -> bool:
        return self.scenario.crowded and testbed.cluster.has_small_nodes

    def trial_id(self, chain: Chain) -> str:
        words = ["-".join(filter(None, [fault.label, str(fault.step or "")])) for fault in chain]
        return self.prefix + ("+".join(words) or "clean")
