"""A finding as text for the subject's own issue tracker."""

import shlex
from pathlib import Path

from killpoint.checks import CHECKS
from killpoint.model.history import History
from killpoint.report import text, timeline
from killpoint.results.models import Finding, Report


def _step(row: timeline.Row) -> str:
    what = {"fault": f"killpoint injects {row.what}", "harness": row.what, "gap": f"({row.what})"}
    times = f", {row.times} times" if row.times > 1 else ""
    return what.get(row.sort, f"request: {row.what}") + times + (f" ({row.note})" if row.note else "")


def render(finding: Finding, report: Report, history: History, folder: Path) -> str:
    violation, job, environment = finding.violation, history.job, report.environment
    rows = [row for row in timeline.events(history) if row.sort != "missed"]
    rule = CHECKS[violation.check].rule if violation.check in CHECKS else ""
    parts = {
        "Title": [text.title(violation)],
        "Versions": [
            f"{job.subject} {job.version}".strip(),
            text.versions(environment),
            f"killpoint {environment.killpoint}, on its {environment.cluster} cluster",
        ],
        "Steps": [f"{number}. {_step(row)}" for number, row in enumerate(rows, 1)],
        "Expected": [rule or f"The check {violation.check} passes."],
        "Got": [violation.message, *text.details(finding), text.rate(finding)],
        "To see it": [shlex.join(report.command), text.replay(folder, finding.trials[0])],
    }
    return "\n\n".join(
        "\n".join([f"{heading}:", *(f"  {' '.join(line.split())}" for line in lines if line)])
        for heading, lines in parts.items()
    )
