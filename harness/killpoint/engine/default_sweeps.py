"""The sweeps that `killpoint sweep` makes of a job: its own faults, and the checks that apply to it."""

from dataclasses import replace

from killpoint import faults
from killpoint.base.documents import suggest
from killpoint.base.errors import UsageError
from killpoint.checks import CHECKS
from killpoint.config import conformance
from killpoint.engine import plan
from killpoint.engine.sweep import Sweep
from killpoint.faults import Chain
from killpoint.faults.kills import KillBefore
from killpoint.faults.rivals import Evict
from killpoint.model.job import Job
from killpoint.scenarios import catalog

_NEEDS = {
    "owner-references": ("root",),
    "garbage-collection": ("program",),
    "progress": ("returns",),
    "honest-outcome": ("program",),
    "exactly-once": ("program",),
    "quota": ("program",),
    "finalizers": ("program",),
    "placeholders": ("gang", "watches-driver"),
    "recovery-order": ("recovers-gangs",),
    "flavor-persistence": ("flavors",),
}
_SPELLED = {
    "progress": "--rerun, or an operator",
    "owner-references": "a root, and a job with a clean-up command has none",
    "flavor-persistence": "--with kueue, or a subject file that declares flavors",
}
_OWN_SCENARIOS = {
    "placeholders": (catalog.DRIVER_FAILS, plan.everywhere),
    "recovery-order": (catalog.TWO_TIED, plan.everywhere),
    "flavor-persistence": (catalog.LABEL_REMOVED["large"], plan.after_admission),
}


def _in_life(job: Job, check: str) -> bool:
    """Whether a check can judge the job's plain life."""
    if check == "flavor-persistence":
        return "kueue" in job.scheduler_names
    return check not in _OWN_SCENARIOS and conformance.has(job, _NEEDS.get(check, ()))


def _checks(job: Job) -> list[str]:
    def applies(name: str) -> bool:
        return _in_life(job, name) or conformance.has(job, _NEEDS.get(name, ()))

    for name in job.checks:
        if name not in CHECKS:
            raise UsageError(f"unknown check {name!r}. {suggest(name, CHECKS)}")
        if not applies(name):
            declared = f"a subject file that declares {' and '.join(_NEEDS[name])}"
            raise UsageError(f"the check {name} needs {_SPELLED.get(name, declared)}")
    return job.checks or list(filter(applies, _NEEDS))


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
    checks, specs = _checks(job), job.faults or faults.DEFAULT
    chains = faults.parse(specs)
    for fault in (fault for chain in chains for fault in chain if not fault.implied):
        needed = fault.argument if fault.exclusive else "kueue" if isinstance(fault, Evict) else None
        if needed is not None and not any(needed in ("", name) for name in job.scheduler_names):
            raise UsageError(f"{fault.spec} needs --with {needed or 'NAME'}")
    prefix = f"{job.name}." if name_job else ""

    found = []
    judged = [name for name in checks if _in_life(job, name)]
    # A check that has a scenario of its own only rides along.
    if any(name not in _OWN_SCENARIOS or not conformance.has(job, _NEEDS[name]) for name in judged):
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
                Sweep(
                    suite, job, ending, later, judged, plan.after_start, f"{prefix}{ending.name}.", job.depth
                )
            )
    # A client that is dead for good cannot be asked to release a gang or keep a flavor.
    chains = faults.parse(specs, basic=True) if job.is_operator or job.rerun else []
    for name, (played, where) in _OWN_SCENARIOS.items():
        if name in checks and conformance.has(job, _NEEDS[name]):
            found.append(Sweep(suite, job, played, chains, [name], where, f"{prefix}{played.name}."))
    return found
