"""The sweeps that `killpoint sweep` makes of a job: its own faults, and the checks that apply to it."""

from killpoint import conformance, faults, plan, scenario
from killpoint.checks import CHECKS
from killpoint.documents import suggest
from killpoint.errors import UsageError
from killpoint.subject import Job
from killpoint.sweep import Sweep

_LIFECYCLE_CHECKS = ("owner-references", "garbage-collection", "progress")
_NEEDS = {
    "owner-references": ("root",),
    "garbage-collection": ("program",),
    "progress": ("rerun",),
    "placeholders": ("gang", "watches-driver"),
    "recovery-order": ("recovers-gangs",),
    "flavor-persistence": ("flavors",),
}
_SPELLED = {"progress": "--rerun", "owner-references": "a root, and a job with a clean-up command has none"}


def sweeps(job: Job, *, name_job: bool, suite: str = "sweep") -> list[Sweep]:
    if not job.has_program:
        raise UsageError(
            f"the job {job.name} has no command to sweep. `killpoint run` tests a scheduler alone."
        )
    for name in job.checks:
        if name not in CHECKS:
            raise UsageError(f"unknown check {name!r}. {suggest(name, CHECKS)}")
        if not conformance.has(job, _NEEDS.get(name, ())):
            declared = f"a subject file that declares {' and '.join(_NEEDS[name])}"
            raise UsageError(f"the check {name} needs {_SPELLED.get(name, declared)}")
    checks = job.checks or [name for name, needs in _NEEDS.items() if conformance.has(job, needs)]
    chains = faults.parse(job.faults or faults.DEFAULT)
    for fault in (fault for chain in chains for fault in chain if fault.kind == "restart-scheduler"):
        if fault.argument not in job.scheduler_names:
            raise UsageError(f"{fault.spec} needs --with {fault.argument}")
    prefix = f"{job.name}." if name_job else ""

    found = []
    if judged := [name for name in checks if name in _LIFECYCLE_CHECKS or name not in _NEEDS]:
        lifecycle = scenario.RERUN if job.rerun else scenario.LIFECYCLE
        found.append(Sweep(suite, job, lifecycle, chains, judged, prefix=prefix))
    # A client that is dead for good cannot be asked to release a gang or keep a flavor.
    chains = chains if job.is_operator or job.rerun else []
    for name, played, where in (
        ("placeholders", scenario.DRIVER_FAILS, plan.everywhere),
        ("recovery-order", scenario.TWO_TIED, plan.everywhere),
        ("flavor-persistence", scenario.LABEL_REMOVED["large"], plan.after_admission),
    ):
        if name in checks:
            found.append(Sweep(suite, job, played, chains, [name], where, f"{prefix}{played.name}."))
    return found
