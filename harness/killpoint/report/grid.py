"""A sweep's trials, laid out as steps by faults."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from killpoint.report import text
from killpoint.results.models import TrialResult


@dataclass
class Grid:
    trials: list[TrialResult]
    stepless: list[TrialResult] = field(default_factory=list)  # the clean trial, and faults with no step
    columns: list[str] = field(default_factory=list)
    rows: dict[tuple[int, str], dict[str, list[TrialResult]]] = field(default_factory=dict)


def sweep(trial: TrialResult) -> tuple[str, ...]:
    return trial.suite, trial.subject, trial.job, trial.scheduler, trial.scenario


def faults(trial: TrialResult) -> str:
    named = [f"{fault.spec} at step {fault.step}" if fault.step else fault.spec for fault in trial.faults]
    return " + ".join(named) or ("clean trial" if trial.history else "not run")


def _grid(trials: list[TrialResult]) -> Grid:
    grid = Grid(trials)
    for chain in text.grouped(trials, lambda t: tuple((f.spec, bool(f.step)) for f in t.faults)).values():
        stepped = [place for place, fault in enumerate(chain[0].faults) if fault.step]
        if not stepped:
            grid.stepless += chain
            continue
        # In `A@1+B` it is B that goes from step to step, and so gives the row.
        moving = max(reversed(stepped), key=lambda place: len({t.faults[place].step for t in chain}))
        fixed = {n for n in stepped if any(t.faults[n].step != t.faults[moving].step for t in chain)}
        for trial in chain:
            lead = trial.faults[moving]
            column = " + ".join(
                f"{f.spec}@{f.step}" if n in fixed else f.spec for n, f in enumerate(trial.faults)
            )
            if column not in grid.columns:
                grid.columns.append(column)
            grid.rows.setdefault((lead.step or 0, lead.write), {}).setdefault(column, []).append(trial)
    grid.rows = dict(sorted(grid.rows.items()))
    return grid


def grids(trials: Sequence[TrialResult]) -> list[Grid]:
    sweeps = text.grouped(trials, sweep)
    suites = list(dict.fromkeys(trial.suite for trial in trials))
    return sorted(map(_grid, sweeps.values()), key=lambda grid: suites.index(grid.trials[0].suite))
