"""`--failed-first` and `--fail-fast`: which trials come first, and whether the rest are played."""

from collections.abc import Sequence
from pathlib import Path

from killpoint.engine.sweep import Sweep
from killpoint.faults import Chain
from killpoint.results.store import RUNS, Store


class Order:
    def __init__(self, *, failed_first: bool, fail_fast: bool, out: Path | None) -> None:
        """Make it before the new run takes the last one's place."""
        last = out or RUNS / "latest"
        trials = Store(last).report().trials if failed_first and (last / "report.json").is_file() else []
        self._failed = {(t.subject, t.job, t.id) for t in trials if t.outcome == "fail"}
        self.fail_fast = fail_fast
        self.has_stopped = False

    def has_failed(self, sweep: Sweep, chain: Chain) -> bool:
        return (sweep.job.subject, sweep.job.name, sweep.trial_id(chain)) in self._failed

    def arranged(self, sweeps: Sequence[Sweep]) -> list[Sweep]:
        """A job's sweeps stay together, since they build on each other."""
        jobs = {(subject, job) for subject, job, _ in self._failed}
        return sorted(sweeps, key=lambda sweep: (sweep.job.subject, sweep.job.name) not in jobs)
