"""One real run for the report tests, edited copies of it, and ways to read what is written."""

import functools
import json
import shutil
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

from markdown_it import MarkdownIt
from typer.testing import CliRunner

from killpoint.cli import app
from killpoint.engine import default_sweeps
from killpoint.model.job import Job
from killpoint.report import write_all
from killpoint.results import findings, models
from killpoint.results.store import Store

# It adopts its ConfigMap only after it has made the pod.
CLIENT = """
kubectl create configmap settings
uid=$(kubectl run driver --image=busybox -o jsonpath={.metadata.uid})
owner='{"apiVersion":"v1","kind":"Pod","name":"driver","uid":"'$uid'"}'
kubectl patch configmap settings -p '{"metadata":{"ownerReferences":['$owner']}}'
"""
LEAK = "ConfigMap settings outlives its job"
FAILING = {"kill-after-1", "kill-before-2", "kill-after-2", "kill-before-3"}


@functools.cache
def _sweep(run, path):
    fields = {"subject": "client", "version": "1.9", "name": "job", "folder": run.store.folder, "settle": 0.5}
    job = Job.model_validate(fields | {"command": ["sh", "-ec", CLIENT], "env": {"PATH": path}})
    swept = run.sweep(default_sweeps.sweeps(job, name_job=True))
    trials = [trial.model_copy(update={"id": trial.id.removeprefix("job.")}) for trial in swept]
    report = models.Report(environment=run.report.environment, complete=True, trials=trials)
    report.command = ["killpoint", "sweep", "--subject", "my client.yaml"]
    return report


class Runs:
    """Copies of one sweep, which is made once."""

    def __init__(self, shared_run, tools, folder):
        self.folder = folder
        self._source = shared_run.store.folder
        self._report = _sweep(shared_run, tools["PATH"])

    def copy(self, name, *edits, **fields):
        report = self._report.model_copy(deep=True, update=fields)
        store = Store.create(self.folder / name)
        for trial in report.trials:
            shutil.copy(self._source / trial.history, store.folder / trial.history)
        for edit in edits:
            edit(report)
        report.findings = findings.group(report.trials)
        store.write("report.json", json.dumps(report.model_dump(by_alias=True)))
        return store


def written(store):
    write_all(store, store.report())
    return {name: (store.folder / name).read_text() for name in ("report.html", "report.md", "junit.xml")}


def events(history, kind):
    return [event for event in history["events"] if event["type"] == kind]


def edit_history(store, trial_id, edit):
    [name] = [trial.history for trial in store.report().trials if trial.id == trial_id]
    history = json.loads((store.folder / name).read_text())
    edit(history)
    (store.folder / name).write_text(json.dumps(history))


def every(**fields):
    def edit(report):
        report.trials = [trial.model_copy(update=fields) for trial in report.trials]

    return edit


def one(trial_id, **fields):
    def edit(report):
        report.trials = [t.model_copy(update=fields) if t.id == trial_id else t for t in report.trials]

    return edit


def components(**versions):
    return lambda report: report.environment.components.update(versions)


mended = every(verdict="pass", violations=[])


def accepted(report):
    for trial in report.trials:
        for violation in trial.violations:
            trial.known = violation.known = "an old bug"


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        parts = (child if isinstance(child, str) else f" {child.text} " for child in self.children)
        return " ".join("".join(parts).split())

    def all(self, tag=None, sort=None, **attributes):
        found = []
        for child in self.children:
            if isinstance(child, Element):
                classes = (child.attributes.get("class") or "").split()
                fits = tag in (None, child.tag) and sort in (None, *classes)
                found += [child] if fits and attributes.items() <= child.attributes.items() else []
                found += child.all(tag, sort, **attributes)
        return found

    def rows(self):
        return [[cell.text for cell in row.all("td")] for row in self.all("tr") if row.all("td")]


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag, attrs):
        for implied in {"td": ("td", "th"), "th": ("td", "th"), "tr": ("td", "th", "tr")}.get(tag, ()):
            if self.open[-1].tag == implied:
                self.open.pop()
        self.open[-1].children.append(element := Element(tag, dict(attrs)))
        if tag != "meta":
            self.open.append(element)

    def handle_endtag(self, tag):
        while self.open.pop().tag != tag:
            pass

    def handle_data(self, data):
        self.open[-1].children.append(data)


def parse(html):
    parser = _Parser()
    parser.feed(html)
    return parser.open[0]


def rendered(markdown):
    return parse(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))


def trial_on(page, trial_id):
    [found] = [each for each in page.all(sort="trial") if each.all("summary")[0].text.split()[-3] == trial_id]
    return found


@dataclass
class Merged:
    status: int
    stdout: str
    folder: Path

    def read(self, name):
        return (self.folder / name).read_text()

    @property
    def data(self):
        return json.loads(self.read("compatibility.json"))

    @property
    def states(self):
        return [cell["state"] for row in self.data["rows"] for cell in row["cells"].values()]

    @property
    def changes(self):
        found = (each for comparison in self.data["comparisons"] for each in comparison["findings"])
        return [(each["change"], each["before"], each["after"]) for each in found]


def merge(out, *inputs):
    """`killpoint report`, in this process, since a new one costs more than the merge."""
    arguments = [str(each.folder if isinstance(each, Store) else each) for each in (*inputs, "--out", out)]
    result = CliRunner().invoke(app, ["report", *arguments], catch_exceptions=False)
    return Merged(result.exit_code, result.stdout, out)
