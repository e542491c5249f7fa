"""report.html: the findings, a grid for each sweep, and the evidence of each trial."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from markupsafe import Markup

from killpoint.base.errors import UsageError
from killpoint.checks import garbage_collection, owner_references
from killpoint.checks.base import Violation
from killpoint.model.history import History
from killpoint.report import changes, graph, grid, html, text, timeline
from killpoint.results.models import Report
from killpoint.results.store import Store

_OUTPUT_LINES, _OUTPUT_LENGTH = 30, 3000
_MOST_EXAMPLES = 40
_OWNERSHIP = (garbage_collection.CHECK.name, owner_references.CHECK.name)


def is_history(name: str) -> bool:
    """A report may come from anywhere, so it must not name a file outside its folder."""
    path = PurePosixPath(name)
    return (
        len(path.parts) == 2 and path.parts[0] == "histories" and path.suffix == ".json" and "\0" not in name
    )


def anchors(report: Report) -> dict[str, str]:
    """By a trial's id, where it is on the page. `sweep-of-` before that of a sweep's first is its grid."""
    return {trial.id: f"trial-{number}" for number, trial in enumerate(report.trials, 1)}


def _load(store: Store, name: str) -> History | None:
    try:
        return store.history(name) if is_history(name) else None
    except (UsageError, ValueError, RecursionError):
        return None


def _evidence(
    history: History | None, violations: Sequence[Violation], clean: History | None = None
) -> Markup | None:
    if history is None:
        return None
    try:
        changed, more = changes.find(history, violations)
        events, drawing = timeline.events(history), graph.draw(history, violations)
        contrast = clean and graph.draw(clean, [], settled=True)
        return html.render(
            "evidence.html", events=events, drawing=drawing, contrast=contrast, changes=changed, more=more
        )
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        return None  # a history's objects can be any JSON, and one damaged history must not cost the page


def _tail(output: str) -> str:
    end = "\n".join(output.rstrip().splitlines()[-_OUTPUT_LINES:])
    return end if len(end) <= _OUTPUT_LENGTH else "…" + end[-_OUTPUT_LENGTH:]


def render(report: Report, folder: Path, store: Store) -> str:
    evidence, outputs, examples = {}, {}, {}
    shown_in = text.grouped(enumerate(report.findings[:_MOST_EXAMPLES]), lambda pair: pair[1].trials[0])
    clean = {grid.sweep(t): t.history for t in report.trials if not t.faults and t.verdict == "pass"}
    # One history at a time, and each once: suites share them.
    for name, trials in text.grouped(report.trials, lambda trial: trial.history).items():
        history = _load(store, name)
        for trial in trials:
            evidence[trial.id] = _evidence(history, trial.violations)
            outputs[trial.id] = _tail(history.output if history else trial.output)
            for place, finding in shown_in.get(trial.id, []):
                cause = (finding.violation.alias, finding.violation.cause)
                own = [v for v in trial.violations if (v.alias, v.cause) == cause]
                # An orphan is understood beside the owners that it should have had.
                sound = clean.get(grid.sweep(trial), "") if finding.violation.check in _OWNERSHIP else ""
                examples[place] = _evidence(history, own, _load(store, sound)) or _evidence(history, own)
    return str(
        html.render(
            "run.html",
            report=report,
            folder=folder,
            grids=grid.grids(report.trials),
            trials={trial.id: trial for trial in report.trials},
            anchors=anchors(report),
            evidence=evidence,
            examples=examples,
            outputs=outputs,
        )
    )
