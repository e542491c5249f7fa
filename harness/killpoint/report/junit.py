"""junit.xml: a test case for each trial. Only a pass has no element that says otherwise."""

import shlex
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from killpoint.report import text
from killpoint.results.models import Report, TrialResult


def _add(parent: Element, tag: str, content: str = "", /, **attributes: str) -> Element:
    child = ElementTree.SubElement(parent, tag, {key: text.printable(v) for key, v in attributes.items()})
    child.text = text.printable(content) or None
    return child


def _trial(suite: Element, trial: TrialResult, folder: Path) -> None:
    group = f"{trial.suite}.{text.job_title(trial.subject, trial.job)}"
    case = _add(suite, "testcase", classname=group, name=trial.id, time=f"{trial.seconds:.2f}")
    details = [
        f"{v.check}: {v.kind} {v.name} {v.summary}. {v.message}"
        + (f" It said: {v.error}" if v.error else "")
        + (f" Known: {v.known}" if v.known else "")
        for v in trial.violations
    ]
    details += [trial.reason, f"replay: {text.replay(folder, trial.id)}" if trial.history else ""]
    body = "\n".join(filter(None, details))
    if trial.outcome == "fail":
        new = [violation for violation in trial.violations if not violation.known]
        message = "; ".join(dict.fromkeys(map(text.title, new)))
        _add(case, "failure", body, message=message, type=new[0].check if new else "fail")
    elif trial.outcome == "inconclusive":
        _add(case, "error", body, message=trial.reason, type="inconclusive")
    elif trial.outcome != "pass":
        _add(case, "skipped", body, message=f"known failure: {trial.known}" if trial.known else trial.reason)
    if trial.output:
        _add(case, "system-out", trial.output)


def _count(element: Element) -> None:
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for name, tag in tags.items():
        element.set(name, str(len(list(element.iter(tag)))))
    element.set("time", f"{sum(float(case.get('time', 0)) for case in element.iter('testcase')):.2f}")


def render(report: Report, folder: Path) -> str:
    root = Element("testsuites", name="killpoint")
    facts = text.facts(report.environment, report.shard, report.started)
    if report.command:
        facts["command"] = shlex.join(report.command)

    def add_suite(name: str) -> Element:
        suite = _add(root, "testsuite", name=name)
        properties = _add(suite, "properties")
        for key, value in facts.items():
            _add(properties, "property", name=key, value=value)
        return suite

    for name, trials in text.grouped(report.trials, lambda trial: trial.suite).items():
        suite = add_suite(name)
        for trial in trials:
            _trial(suite, trial, folder)
    if troubles := text.run_problems(report):
        case = _add(add_suite("killpoint"), "testcase", classname="killpoint", name="run", time="0")
        _add(case, "error", "\n".join(troubles), message="; ".join(troubles), type="no full answer")
    for element in (root, *root):
        _count(element)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
