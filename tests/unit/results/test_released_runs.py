"""Whole runs that 0.1.0 wrote open in `judge`, `report` and `accept`, and its known failures accept them."""

import json
import shutil

import pytest
from stored_runs import RELEASED, V1, call, contents  # noqa: F401

from killpoint.results import known

# ruff: noqa: F811


@pytest.fixture(params=RELEASED, ids=lambda folder: folder.name)
def released(request, tmp_path):
    """A copy of the subject's folder, with `run` and `known.yaml` in it."""
    folder = shutil.copytree(request.param, tmp_path / "released")
    yield folder
    assert contents(folder / "run") == contents(request.param / "run")


def stored_report(released):
    return json.loads((released / "run" / "report.json").read_text())


def verdicts(report):
    return {
        trial["id"]: (
            trial["verdict"],
            trial["examined"],
            sorted((v["check"], v["cause"], v["kind"], v["name"]) for v in trial["violations"]),
        )
        for trial in report["trials"]
    }


def accepted(report):
    """By check and name, the objects whose violations are known failures."""
    return {(v["check"], v["name"]) for trial in report["trials"] for v in trial["violations"] if v["known"]}


def test_judge_gives_the_same_verdicts(call, released):
    stored = stored_report(released)
    outcome = call("judge", released / "run")
    assert outcome.status == 1
    assert verdicts(outcome.report) == verdicts(stored)
    assert len(outcome.report["findings"]) == len(stored["findings"])
    assert outcome.report["environment"] == stored["environment"]


def test_the_run_that_judge_writes_gives_them_too(call, released):
    call("judge", released / "run", "--out", "again")
    assert verdicts(call("judge", "again").report) == verdicts(stored_report(released))


def test_the_released_known_failures_accept_every_finding(call, released):
    outcome = call("judge", released / "run", "--known-failures", released / "known.yaml")
    assert outcome.status == 0
    assert verdicts(outcome.report) == verdicts(stored_report(released))
    assert {trial["known"] for trial in outcome.trials(verdict="fail")} == {"a known defect"}
    assert outcome.report["fixed"] == []


def test_each_released_entry_accepts_its_own_finding_and_no_other(call, released, tmp_path):
    header, *entries = (released / "known.yaml").read_text().split("  - ")
    shares = []
    for entry in entries:
        (tmp_path / "one.yaml").write_text(f"{header}  - {entry}")
        outcome = call("judge", released / "run", "--known-failures", "one.yaml")
        assert outcome.status == 1
        shares.append(accepted(outcome.report))
    assert len(shares) == len(stored_report(released)["findings"])
    assert all(shares)
    assert sum(map(len, shares)) == len(set().union(*shares))


def test_accept_finds_nothing_to_add_or_drop_in_the_released_file(call, released):
    file = released / "known.yaml"
    before = file.read_bytes()
    outcome = call("accept", released / "run", "--known-failures", file, "--reason", "again", "--prune")
    assert (outcome.status, file.read_bytes()) == (0, before)


def test_accept_writes_a_new_file_that_accepts_the_run(call, released, tmp_path):
    assert call("accept", released / "run", "--known-failures", "new.yaml", "--reason", "r").status == 0
    causes = [
        sorted(entry.cause for entry in known.load(file))
        for file in (tmp_path / "new.yaml", released / "known.yaml")
    ]
    assert causes[0] == causes[1]
    assert "ConfigMap/job-*" not in (tmp_path / "new.yaml").read_text()  # every trial has job-k8sconf
    assert call("judge", released / "run", "--known-failures", "new.yaml").status == 0


@pytest.mark.parametrize(
    "folder", [*(each / "run" for each in RELEASED), V1], ids=["client", "operator", "v1"]
)
def test_report_shows_the_verdicts_and_reads_the_histories(call, folder, tmp_path):
    stored = json.loads((folder / "report.json").read_text())
    assert call("report", shutil.copytree(folder, tmp_path / "run"), "--out", "merged").status == 1
    merged = json.loads((tmp_path / "merged" / "compatibility.json").read_text())
    [row], [run] = merged["rows"], merged["runs"]
    cell, given = row["cells"]["sweep"], [trial["verdict"] for trial in stored["trials"]]
    assert cell["state"] == "fail"
    assert cell["trials"] == {verdict: given.count(verdict) for verdict in given}
    assert len(cell["findings"]) == len(stored["findings"])
    page = (tmp_path / "merged" / run["folder"] / "report.html").read_text()
    assert "missing or damaged" not in page
    assert all(v["name"] in page for trial in stored["trials"] for v in trial["violations"])
