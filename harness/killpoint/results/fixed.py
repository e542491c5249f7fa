"""Which known failures a run looked for, and did not find."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from killpoint import faults
from killpoint.base.errors import UsageError
from killpoint.checks import CHECKS
from killpoint.model.events import END, Updated
from killpoint.model.history import History
from killpoint.model.job import DELETIONS
from killpoint.results import known, matching
from killpoint.results.known import Known
from killpoint.results.models import TrialResult

Read = Callable[[str], History]  # by its path in the run's folder


def among(entries: Sequence[Known], trials: Sequence[TrialResult], read: Read) -> list[Known]:
    """`trials` are those of a whole run."""
    return [entry for entry in entries if _is_fixed(entry, trials, read)]


def _is_fixed(entry: Known, trials: Sequence[TrialResult], read: Read) -> bool:
    jobs: dict[tuple[str, str], list[TrialResult]] = defaultdict(list)
    for trial in (t for t in trials if entry.covers(t.subject, t.subject_version, t.job, t.scheduler)):
        jobs[trial.subject, trial.job].append(trial)
        for violation in filter(entry.explains, trial.violations):
            if entry.fits(matching.named(read(trial.history), violation)):
                return False
    if any(job and all(t.verdict == "skipped" for t in own) for (_, job), own in jobs.items()):
        return False
    checks = [
        check.name
        for check in CHECKS.values()
        if (check.name == entry.check if entry.check else entry.cause in check.causes)
    ]
    judged = [own for own in jobs.values() if any(set(checks) & set(t.examined) for t in own)]
    is_replay = sum(map(len, jobs.values())) < 2
    return bool(judged) and not is_replay and all(_looked(entry, checks, own, read) for own in judged)


def _looked(entry: Known, checks: Sequence[str], trials: Sequence[TrialResult], read: Read) -> bool:
    """Whether each check that can see the entry gave a full answer, under all the faults that can show it."""
    job = read(next(trial.history for trial in trials if trial.history)).job
    scenario = entry.scenario or (known.LIFECYCLE if entry.faults else None)
    for check in [CHECKS[name] for name in checks if len(checks) == 1 or CHECKS[name].applies(job)]:
        own = [t for t in trials if scenario in (None, t.scenario)]
        judged = [t for t in own if check.name in t.examined]
        if all(t.faults for t in judged) or any(map(_is_unanswered, judged)):
            return False
        chains = [chain for chain in entry.chains if chain] or [[kind] for kind in entry.found_by]
        if not chains:  # it is accepted under every fault
            chains = [[spec] for spec in {fault.spec for t in judged for fault in t.faults}]
            chains += [] if entry.faults or check.scenario else [["kill-after"]]
        # A check leaves out the trials that ask nothing of it, and those were looked at all the same.
        sweeps = {(t.suite, t.scenario) for t in judged}
        played = [t for t in own if (t.suite, t.scenario) in sweeps and t.history]
        if not all(_was_swept(chain, played, read) for chain in chains):
            return False
    return True


def _is_unanswered(trial: TrialResult) -> bool:
    return bool(trial.reason) or any(note.startswith(known.NO_ANSWER) for note in trial.notes)


def _was_swept(chain: Sequence[str], trials: Sequence[TrialResult], read: Read) -> bool:
    """Whether these faults came together, and each came at every step that it suits."""
    if not any(all(any(w in (f.kind, f.spec) for f in t.faults) for w in chain) for t in trials):
        return False
    tried: dict[tuple[str, str], dict[int | None, TrialResult]] = defaultdict(dict)
    for trial in trials:
        for fault in (f for f in trial.faults if f.kind in chain or f.spec in chain):
            tried[trial.scenario, fault.spec][fault.step] = trial
    for (scenario, spec), steps in tried.items():
        clean = next((t for t in trials if t.scenario == scenario and not t.faults), None)
        if clean is None:
            return False
        faulted = read(next(iter(steps.values())).history)
        if None not in steps and not _suited(spec, read(clean.history), faulted) <= steps.keys():
            return False
    return True


def _suited(spec: str, clean: History, faulted: History) -> set[int]:
    try:
        [(fault,)] = faults.parse([spec])
    except UsageError:  # a user's own, which is not loaded
        fault = None
    # The other scenarios begin as the plain life does, and are swept only from where they part from it.
    is_whole = clean.scenario.removeprefix("rerun-") in (*known.PLAIN_LIVES, *DELETIONS) or any(
        (check.scenario, check.where) == (clean.scenario, "everywhere") for check in CHECKS.values()
    )
    sweeps_deletion = clean.job.roles.has_finisher and not clean.of(Updated)
    steps = faulted.clean_steps()
    return {
        step.number
        for step, write in zip(steps, clean.writes(), strict=False)
        if not step.varies and (is_whole or (step.stage and (sweeps_deletion or step.phase != END)))
        if fault is None or fault.fits(faults.Place(clean, write, step, steps))
    }
