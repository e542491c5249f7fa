"""A stored run is judged again with no cluster, and a damaged one is named."""

import json
import subprocess

import pytest
from stored_runs import V1, call, contents, edit, history, run  # noqa: F401

# ruff: noqa: F811


def essence(report):
    return [
        (t["id"], t["verdict"], [(v["check"], v["cause"], v["alias"], v["name"]) for v in t["violations"]])
        for t in report["trials"]
    ]


def test_a_run_of_format_1_still_opens_and_is_judged_the_same(call):
    stored = json.loads((V1 / "report.json").read_text())
    outcome = call("judge", V1)
    assert outcome.status == 1
    assert essence(outcome.report) == essence(stored)
    assert outcome.report["environment"] == stored["environment"]
    accepted = call("judge", V1, "--known-failures", V1 / "known.yaml")
    assert accepted.status == 0
    assert accepted.faults(verdict="fail", known="adopted late") == {"kill-after@1", "kill-after@2"}


def test_it_runs_nothing_changes_nothing_and_writes_a_whole_run(call, run, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: pytest.fail("it started a process"))
    before = contents(run)
    first = essence(call("judge", run).report)
    assert contents(run) == before
    run.rename(run.with_name("gone"))
    assert essence(call("judge", "killpoint-runs/latest").report) == first


@pytest.mark.parametrize("out", ["run", "run/again", "link"])
def test_the_stored_run_is_no_place_for_the_new_one(call, run, out):
    run.with_name("link").symlink_to(run)
    outcome = call("judge", run, "--out", out)
    assert (outcome.status, "is within the run" in outcome.stderr) == (2, True)
    assert contents(run) == contents(V1)


def test_checks_can_be_left_out_and_added(call, run):
    assert call("judge", run, "--checks", "garbage-collection", "--out", "one").status == 1
    report = call("judge", "one", "--checks", "owner-references").report
    assert {v["check"] for t in report["trials"] for v in t["violations"]} == {"owner-references"}


@pytest.mark.parametrize(
    ("checks", "message"),
    [("progres", "Did you mean 'progress'?"), ("progress", "no trial of"), (",", "is empty")],
)
def test_a_check_that_the_run_cannot_answer_is_refused(call, run, checks, message):
    outcome = call("judge", run, "--checks", checks)
    assert (outcome.status, message in outcome.stderr) == (2, True)


def test_skips_and_a_run_cut_short_give_no_full_answer(call, run):
    skipped = {"id": "s", "suite": "s", "subject": "s", "scheduler": "s", "verdict": "skipped"}
    edit(run / "report.json", lambda report: report["trials"].append(skipped))
    command = ("judge", run, "--known-failures", run / "known.yaml")
    assert (call(*command).status, call(*command, "--strict").status) == (0, 3)
    edit(run / "report.json", lambda report: report.update(complete=False, errors=["interrupted"]))
    outcome = call(*command)
    assert (outcome.status, outcome.errors) == (3, ["killpoint: interrupted"])


COMMANDS = [
    ("judge", "run"),
    ("accept", "run", "--known-failures", "new.yaml", "--reason", "r"),
    ("replay", "run", "kill-after-2"),
]


def refusals(call):
    for command in COMMANDS:
        outcome = call(*command)
        assert (outcome.status, outcome.stderr.count("\n")) == (2, 1), command
        assert not {"killpoint-runs", "new.yaml"} & {path.name for path in outcome.folder.iterdir()}
        yield outcome.stderr


@pytest.mark.parametrize("file", [lambda run: run / "report.json", history], ids=["report", "history"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_text(""), "is empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:900]), "is cut short"),
        (lambda path: path.write_bytes(b"\x1f\x8b\x08"), "is not UTF-8"),
        (lambda path: path.write_text("[" * 100_000), "nested too deeply"),
        (lambda path: edit(path, lambda data: data.update(schema=3)), "has schema 3"),
        (lambda path: edit(path, lambda data: data.update(trials=1, versions=1)), "is damaged: "),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(call, run, file, damage, cause):
    damage(path := file(run))
    for message in refusals(call):
        assert message.startswith(f"killpoint: {path.relative_to(run.parent)}")
        assert cause in message


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data["versions"][0]["object"]["metadata"].pop("uid"), "versions.0.object has no uid"),
        (lambda data: data.update(plan=[]), "no such step"),
        (lambda data: data["job"].update(sandbox=True), "job.sandbox, which this killpoint does not know"),
    ],
)
def test_a_history_that_makes_no_sense_is_named(call, run, change, cause):
    edit(history(run), change)
    assert all(history(run).name in message and cause in message for message in refusals(call))


def test_damage_that_only_a_check_meets_is_named(call, run):
    path = history(run)
    path.write_text(path.read_text().replace('"metadata":{', '"metadata":{"ownerReferences":[1],'))
    outcome = call("judge", run)
    assert (outcome.status, f"{history(run).name} is damaged" in outcome.stderr) == (2, True)


@pytest.mark.parametrize("name", ["../outside.json", "{folder}/outside.json", "link.json"])
def test_a_history_outside_the_folder_is_refused(call, run, name):
    (run / "link.json").symlink_to(history(run).rename(run.parent / "outside.json"))
    edit(run / "report.json", lambda data: data["trials"][2].update(history=name.format(folder=run.parent)))
    assert all("is outside the run's folder" in message for message in refusals(call))
