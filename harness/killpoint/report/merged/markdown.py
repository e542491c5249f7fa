"""compatibility.md."""

import shlex

from killpoint.report import text
from killpoint.report.markdown import block, bullets, escape, section, table
from killpoint.report.merged.model import LEGEND, Cause, Cell, Comparison, Compatibility, Row, Source


class _Writer:
    def __init__(self, linked: bool) -> None:
        self._linked = linked

    def link(self, label: str, target: str) -> str:
        return f"[{label}]({target})" if self._linked and target else label

    def cell(self, cell: Cell) -> str:
        state = self.link("**fail**" if cell.state == "fail" else cell.state, cell.evidence)
        return state if cell.state == "not run" else f"{state} ({sum(cell.trials.values())})"

    def comparison(self, comparison: Comparison) -> str:
        rows = [
            [
                f"**{each.change}**" if each.change == "new" else each.change,
                *map(escape, (each.suite, each.finding.job)),
                self.link(escape(f"{each.finding.title} ({each.finding.cause})"), each.finding.evidence),
                *(each.before, each.after),
            ]
            for each in comparison.findings
        ]
        return section(
            f"### {escape(comparison.title)}",
            escape(comparison.summary()),
            table(["change", "suite", "job", "finding", "before", "after"], rows),
        )

    def finding(self, suite: str, finding: Cause) -> str:
        where = ", ".join(filter(None, [suite, finding.job, f"{finding.trials} of {finding.out_of} trials"]))
        lead = (
            f"- **{'known failure' if finding.known else 'fail'}**: "
            f"{self.link(escape(finding.title), finding.evidence)} {escape(f'({where}). {finding.message}')}"
        )
        return f"{lead} Known: {escape(finding.known)}" if finding.known else lead

    def details(self, row: Row) -> str:
        found = [self.finding(suite, each) for suite, cell in row.cells.items() for each in cell.findings]
        return section(f"### {escape(str(row))}", "\n".join(filter(None, [*found, bullets(row.reasons())])))

    def run(self, run: Source) -> str:
        facts = {"trials": text.counted(run.trials)} | text.facts(run.environment, run.shard, run.started)
        label = escape(f"Run {run.number}: {run.subjects or 'no subject'}")
        return section(
            f"### {self.link(label, f'{run.folder}/report.html')}",
            escape("; ".join(f"{name}: {value}" for name, value in facts.items())),
            bullets(f"known failure that no longer occurs: {entry}" for entry in run.fixed),
            block(shlex.join(run.command)) if run.command else "",
        )


def render(merged: Compatibility, *, standalone: bool) -> str:
    writer = _Writer(linked=not standalone)
    headers = ["subject", "scheduler", "Kubernetes", "back end", *map(escape, merged.suites), "runs"]
    rows = [
        [*map(escape, row.columns()), *map(writer.cell, row.cells.values()), ", ".join(map(str, row.runs()))]
        for row in merged.rows
    ]
    legend = "; ".join(f"*{state}*: {meaning}" for state, meaning in LEGEND.items())
    blocks = [
        "# Compatibility",
        table(headers, rows),
        f"In brackets is the number of trials. {legend}." if rows else "No trial ran.",
        section("## Why there is no full answer", bullets(merged.gaps())),
        section("## What changed between versions", *map(writer.comparison, merged.comparisons)),
        section("## Findings and gaps", *map(writer.details, merged.rows)),
        section("## Runs", *map(writer.run, merged.runs)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
