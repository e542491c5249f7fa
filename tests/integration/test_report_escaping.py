"""Names and output from a subject stay text."""

import re
from xml.etree import ElementTree

import pytest
from report_support import Runs, edit_history, events, every, merge, one, parse, rendered, written

from killpoint.report import terminal, text

MARKUP = (
    "</pre></svg><script>alert(1)</script> \"'><b onclick=x> ]]> &lt; a|b \\| ``` [link](there) ![i](x) *c*"
)
HOSTILE = f"{MARKUP} \x1b[2J \x00 \x9b \u202e \ud800 \uffff \r\n# heading\n```\n<h6>\n::error::forged"
RAW = re.compile("[\x00\x1b\x9b\r\u202e\ud800\uffff]")


def poison(report):
    report.environment.components[HOSTILE] = HOSTILE
    for trial in report.trials:
        trial.id += HOSTILE
        for fault in trial.faults:
            fault.write = fault.spec = HOSTILE
        for violation in trial.violations:
            violation.name = violation.alias = violation.message = violation.error = HOSTILE


def poison_history(history):
    history["events"].append({"type": "output", "text": HOSTILE})
    for number, version in enumerate(events(history, "version")):
        version["object"]["metadata"] |= {"name": HOSTILE, "labels": {HOSTILE: f"{number}{HOSTILE}"}}
    for request in events(history, "request"):
        request["alias"] = request["alias"] and HOSTILE


@pytest.fixture
def hostile(shared_run, tools, tmp_path):
    def make(version):
        named = every(subject=HOSTILE, subject_version=version, job=HOSTILE, suite=HOSTILE, notes=[HOSTILE])
        unanswered = one("kill-before-1", verdict="inconclusive", reason=HOSTILE, output=HOSTILE)
        lists = {key: [HOSTILE] for key in ("command", "errors", "fixed")}
        store = Runs(shared_run, tools, tmp_path).copy(version, named, unanswered, poison, **lists)
        edit_history(store, f"clean{HOSTILE}", poison_history)
        return store

    return make


def assert_is_text(source, page):
    assert not RAW.search(source)
    assert MARKUP in page.text
    assert not [each.tag for each in page.all() if each.tag in ("script", "img", "h6")]
    assert not [each for each in page.all() if "onclick" in each.attributes]
    assert all(re.fullmatch(r"(evidence/[\w/.-]+)?(#[\w-]+)?", a.attributes["href"]) for a in page.all("a"))
    assert len(page.all("h1")) == 1


def assert_terminal_is_text(output):
    assert not RAW.search(output)
    assert "\\x1b[2J" in output
    assert not re.search(r"^(::error|# heading)", output, re.MULTILINE)


def test_in_a_runs_files_and_the_terminal(hostile):
    store = hostile("1")
    files = written(store)
    page = parse(files["report.html"])
    assert_is_text(files["report.html"], page)
    assert "missing or damaged" not in page.text
    assert any(MARKUP in output.text for output in page.all("pre"))
    summary = rendered(files["report.md"])
    assert_is_text(files["report.md"], summary)
    [[suite, _, scheduler, _]] = summary.rows()
    assert (suite.startswith(MARKUP), scheduler) == (True, "default")
    junit = ElementTree.fromstring(files["junit.xml"].encode())
    assert (
        junit.find(".//system-out").text == junit.find(".//error").get("message") == text.printable(HOSTILE)
    )
    assert_terminal_is_text(terminal.render(store.report(), store.folder))


def test_in_the_merged_report(hostile, tmp_path):
    merged = merge(tmp_path / "out", hostile("1"), hostile("2"))
    assert merged.data["rows"][0]["subject"] == HOSTILE
    assert merged.changes == [("in both", "fail", "fail")]
    assert_is_text(merged.read("index.html"), parse(merged.read("index.html")))
    assert_is_text(merged.read("compatibility.md"), rendered(merged.read("compatibility.md")))
    assert_terminal_is_text(merged.stdout)
