"""The sweeps that `killpoint sweep` makes of a job: its own faults, and the checks that apply to it."""

from killpoint import conformance, faults, plan, scenario
from killpoint.checks import CHECKS
from killpoint.documents import suggest
from killpoint.errors import UsageError
from killpoint.subject import Job
from killpoint.sweep import Sweep

_LIFECYCLE_CHECKS = ("owner-references", "garbage-collection", "progress")
_NEEDS = {
    "owner-references": ("program",),
    "garbage-collection": ("program",),
    "progress": ("rerun",),
    "placeholders": ("gang", "watches-driver"),
    "recovery-order": ("recovers-gangs",),
    "flavor-persistence": ("flavors",),
}


def sweeps(job: Job, *, name_job: bool) -> list[Sweep]:
    if not job.command:
        raise UsageError(
            f"the job {job.name} has no command to sweep. `killpoint run` tests a scheduler alone."
        )
    for name in job.checks:
        if name not in CHECKS:
            raise UsageError(f"unknown check {name!r}. {suggest(name, CHECKS)}")
        if not conformance.has(job, _NEEDS[name]):
            need = (
                "--rerun"
                if name == "progress"
                else f"a subject file that declares {' and '.join(_NEEDS[name])}"
            )
            raise UsageError(f"the check {name} needs {need}")
    checks = job.checks or [name for name in CHECKS if conformance.has(job, _NEEDS[name])]
    chains = faults.parse(job.faults or faults.DEFAULT)
    for fault in (fault for chain in chains for fault in chain if fault.kind == "restart-scheduler"):
        if fault.argument not in job.scheduler_names:
            raise UsageError(f"{fault.spec} needs --with {fault.argument}")
    prefix = f"{job.name}." if name_job else ""

    found = []
    if judged := [name for name in checks if name in _LIFECYCLE_CHECKS]:
        lifecycle = scenario.RERUN if job.rerun else scenario.LIFECYCLE
        found.append(Sweep("sweep", job, lifecycle, chains, judged, prefix=prefix))
    # A client that is dead for good cannot be asked to release a gang or keep a flavor.
    chains = chains if job.is_operator or job.rerun else []
    for name, played, where in (
        ("placeholders", scenario.DRIVER_FAILS, plan.everywhere),
        ("recovery-order", scenario.TWO_TIED, plan.everywhere),
        ("flavor-persistence", scenario.LABEL_REMOVED["large"], plan.after_admission),
    ):
        if name in checks:
            found.append(Sweep("sweep", job, played, chains, [name], where, f"{prefix}{played.name}."))
    return found
