"""The matrix and what changed, as text."""

from pathlib import Path

from tabulate import tabulate

from killpoint.report import text
from killpoint.report.merged.model import Comparison, Compatibility


def _comparison(comparison: Comparison) -> str:
    lines = [comparison.title, f"  {comparison.summary()}"] + [
        f"  {each.change}: {each.finding.title} ({each.suite}; {each.before} → {each.after})"
        for each in comparison.findings
        if each.before != each.after
    ]
    return "\n".join(map(text.line, lines))


def render(merged: Compatibility, out: Path) -> str:
    headers = ["subject", "scheduler", "kubernetes", "back end", *map(text.line, merged.suites)]
    rows = [
        [
            *map(text.line, row.columns()),
            *("FAIL" if c.state == "fail" else c.state for c in row.cells.values()),
        ]
        for row in merged.rows
    ]
    reasons = [
        f"{row}: {suite}: {reason}"
        for row in merged.rows
        for suite, cell in row.cells.items()
        for reason in cell.reasons
        if not any(reason in merged.runs[number - 1].gaps for number in cell.runs)
    ]
    blocks = [
        tabulate(rows, headers, disable_numparse=True) if rows else "",
        *map(_comparison, merged.comparisons),
        "\n".join(text.line(text.clip(reason, 400)) for reason in [*reasons, *merged.gaps()]),
        text.line(f"{text.count(len(merged.runs), 'run')} merged. report: {out / 'index.html'}"),
    ]
    return "\n\n".join(filter(None, blocks))
