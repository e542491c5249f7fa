"""A run's folder holds no command, and a replay runs none unasked that this user has not run."""

import io
import json
import sys

import pytest
import typer.main
from stored_runs import call, run  # noqa: F401

from killpoint import cli
from killpoint.base import paths
from killpoint.base.errors import UsageError
from killpoint.cli import replay
from killpoint.engine.replay_commands import restore
from killpoint.model import withholding
from killpoint.model.job import Job
from killpoint.results import private_jobs, scrub
from killpoint.results.models import Environment, Report

# ruff: noqa: F811

EDIT = 'edit=root:{"spec": {"url": "Ed55kkPo19zz"}}'
HIDDEN_EDIT = withholding.without_edits(EDIT)
ENTRY = {"command": ["run", "Zq7mWd41xk"], "env": {"DB": "Hd82nnVe57bb"}, "faults": [EDIT]}


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("KILLPOINT_STATE", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


def stored_command(*words):
    report = Report(environment=Environment(cluster="local"), command=["killpoint", *words])
    scrub.report(report)
    once = report.command
    scrub.report(report)
    assert report.command == once
    return " ".join(once[1:])


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("sweep --settle 1 -- run --settle 2", "sweep --settle 1 -- <hidden>"),
        ("sweep --settle=1 run --a -- b", "sweep --settle=1 -- <hidden>"),
        ("sweep --cleanup undo --outcome=ask run", "sweep --cleanup <hidden> --outcome=<hidden> -- <hidden>"),
        ('sweep --faults edit=root:{"a":"b"}', 'sweep --faults edit=root:{"a":"<hidden>"}'),
        ("replay --yes dir clean --port 1 -- run a", "replay --yes dir clean --port 1 -- <hidden>"),
        ("replay -- dir clean run a", "replay -- dir clean <hidden>"),
        ("run --shard 1/2 --subject a.yaml gc", "run --shard 1/2 --subject a.yaml gc"),
    ],
)
def test_a_report_keeps_only_killpoints_own_options(given, stored):
    assert stored_command(*given.split()) == stored


def test_no_flag_is_taken_for_an_option_with_a_value():
    """Otherwise the options of a subject that follows it with no `--` would be kept."""
    commands = typer.main.get_command(cli.app).commands
    flags = [
        p.opts[0] for name in ("sweep", "replay") for p in commands[name].params if getattr(p, "is_flag", 0)
    ]
    assert "--rerun" in flags
    for flag in flags:
        assert stored_command("sweep", flag, "run", "--key=a") == f"sweep {flag} -- <hidden>"


def ran(folder, **more):
    """A job as its history stores it."""
    job = Job(subject="mine", name="job-1", folder=folder, **ENTRY | more)
    withholding.learn_job(job)
    return scrub._job(job, [EDIT])


def elsewhere(monkeypatch, tmp_path):
    monkeypatch.setenv("KILLPOINT_STATE", str(tmp_path / "other"))


def test_a_users_own_run_replays_with_no_question_and_as_it_was(tmp_path):
    job = ran(tmp_path, cleanup=["undo", "My18ppKo64ff"])
    assert not any(value in job.model_dump_json() for value in ("Zq7m", "Hd82", "Ed55", "My18"))
    job.folder, job.env = tmp_path / "forged", {"LD_PRELOAD": "forged.so"}
    assert restore(job, [f"{HIDDEN_EDIT}@2"], command=(), confirm=pytest.fail) == [f"{EDIT}@2"]
    assert (job.command, job.env, job.folder) == (ENTRY["command"], ENTRY["env"], tmp_path)
    assert [file.stat().st_mode & 0o777 for file in paths.kept("jobs").iterdir()] == [0o600]


def test_the_private_state_keeps_the_newest_jobs(tmp_path, monkeypatch):
    monkeypatch.setattr(private_jobs, "MOST", 3)
    jobs = [ran(tmp_path, version=str(number)) for number in range(6)]
    assert len(list(paths.kept("jobs").iterdir())) == 3
    assert sum(private_jobs.find(job) is not None for job in jobs) == 3


def test_judging_somebody_elses_run_does_not_make_it_ones_own(tmp_path):
    job = Job(subject="theirs", command=["theirs"], folder=tmp_path)
    assert private_jobs.find(scrub._job(job, [])) is None


def test_a_subject_file_is_found_in_this_checkout_and_its_command_confirmed(tmp_path, monkeypatch):
    job = ran("/ci/project/jobs", file="/ci/project/jobs/subject.json")
    elsewhere(monkeypatch, tmp_path)
    with pytest.raises(UsageError, match=r"subject\.json: No such file"):
        restore(job, [], command=(), confirm=pytest.fail)
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/subject.json").write_text(json.dumps({"name": "mine", "jobs": [ENTRY]}))
    asked = []
    assert restore(job, [HIDDEN_EDIT], command=(), confirm=asked.append) == [EDIT]
    assert (job.command, job.env, job.folder) == (ENTRY["command"], ENTRY["env"], tmp_path / "jobs")
    assert "command: run Zq7mWd41xk\n  env: DB=Hd82nnVe57bb" in asked[0]


def test_a_command_from_the_user_needs_no_question(tmp_path, monkeypatch):
    job = ran("/ci/project")
    elsewhere(monkeypatch, tmp_path)
    with pytest.raises(UsageError, match=r"-- COMMAND\.\.\., with the job's variables set"):
        restore(job, [], command=(), confirm=pytest.fail)
    monkeypatch.setenv("DB", "mine")
    restore(job, [], command=["own"], confirm=pytest.fail)
    assert (job.command, job.env, job.folder) == (["own"], {"DB": "mine"}, tmp_path)


@pytest.mark.parametrize(
    "keys", [{"cleanup": ["theirs"]}, {"env": {"BASH_ENV": "theirs"}}, {"image": "theirs"}]
)
def test_what_else_a_run_brings_is_confirmed_beside_the_users_command(tmp_path, keys):
    asked = []
    restore(
        Job(subject="a", command=["b"], folder=tmp_path, **keys), [], command=["own"], confirm=asked.append
    )
    assert "theirs" in asked[0]


def test_a_stored_command_is_refused_with_no_terminal(run, call):
    refused = call("replay", run, "kill-after-2")
    assert refused.status == 2
    assert "command: " in refused.stderr and "--yes" in refused.stderr


@pytest.mark.parametrize("answer", ["y\n", "\n", "no\n", ""])
def test_only_a_yes_confirms(monkeypatch, answer):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdin", Terminal(answer))
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    if answer == "y\n":
        replay._ask("theirs\x1b[2K")
    else:
        with pytest.raises(UsageError, match="not confirmed"):
            replay._ask("theirs\x1b[2K")
    assert screen.getvalue().startswith("theirs\\x1b[2K\n")
