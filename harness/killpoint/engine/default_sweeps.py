"""The sweeps that `killpoint sweep` makes of a job: its own faults, and the checks that apply to it."""

from dataclasses import replace

from killpoint import checks, faults
from killpoint.base.errors import UsageError
from killpoint.checks.base import Check
from killpoint.engine import plan
from killpoint.engine.sweep import Sweep
from killpoint.faults import Chain
from killpoint.faults.kills import KillBefore
from killpoint.model.job import Job
from killpoint.scenarios import catalog


def _checks(job: Job) -> list[Check]:
    for check in (named := list(map(checks.named, job.checks))):
        if not check.applies(job):
            declared = f"a subject file that declares {' and '.join(check.needs)}"
            raise UsageError(f"the check {check.name} needs {check.needs_in_words or declared}")
    return named or [check for check in map(checks.named, checks.BUILT_IN) if check.applies(job)]


def _both_ways(chains: list[Chain]) -> list[Chain]:
    """An operator comes back from a kill to find its root there, or gone."""
    kills = [fault for (fault,) in plan.singles(chains) if isinstance(fault, KillBefore)]
    return list(
        dict.fromkeys([*chains, *((replace(kill, deletes_root=True, implied=True),) for kill in kills)])
    )


def can_finish(job: Job) -> bool:
    return bool(job.roles.finisher or job.roles.driver)


def sweeps(job: Job, *, name_job: bool, suite: str = "sweep") -> list[Sweep]:
    if not job.has_program:
        raise UsageError(
            f"the job {job.name} has no command to sweep. `killpoint run` tests a scheduler alone."
        )
    chosen, specs = _checks(job), job.faults or faults.DEFAULT
    chains = faults.parse(specs)
    for fault in (fault for chain in chains for fault in chain if not fault.implied):
        if needed := fault.lacks(job):
            raise UsageError(f"{fault.spec} needs {needed}")
    prefix = f"{job.name}." if name_job else ""

    found = []
    own = [check for check in chosen if check.scenario and job.has(check.needs)]
    judged = [check.name for check in chosen if check.judges_life(job)]
    if set(judged) - {check.name for check in own}:  # one with a scenario of its own only rides along
        life = catalog.RERUN if job.rerun else catalog.LIFECYCLE
        chains = _both_ways(chains) if job.is_operator else chains
        if job.is_operator and can_finish(job):  # a write that is named may come only when the job ends
            chains = [tuple(replace(f, implied=f.implied or bool(f.wanted)) for f in c) for c in chains]
        found.append(Sweep(suite, job, life, chains, judged, prefix=prefix, depth=job.depth))
        # These share their start with the first, and number their steps in their own way.
        later = [tuple(replace(f, implied=True) for f in c) for c in chains if all(f.step is None for f in c)]
        later = [chain for chain in later if any(fault.when != "list" for fault in chain)]
        for ending in (catalog.COMPLETES, catalog.FAILS) if job.is_operator and can_finish(job) else ():
            found.append(
                Sweep(suite, job, ending, later, judged, "after-start", f"{prefix}{ending.name}.", job.depth)
            )
    # A client that is dead for good cannot be asked to release a gang or keep a flavor.
    chains = faults.parse(specs, basic=True) if job.is_operator or job.rerun else []
    for check in own:
        played = catalog.SCENARIOS[check.scenario]
        found.append(Sweep(suite, job, played, chains, [check.name], check.where, f"{prefix}{played.name}."))
    return found
