"""From a finding to a green gate: the report, replay, known failures, and plain pytest."""

import json
import shlex

import pytest
from command import FIXTURES, at, killpoint

from killpoint.base.errors import ExitStatus, UsageError
from killpoint.results.models import Environment, Report, TrialResult
from killpoint.results.store import Store

# It adopts its ConfigMap only after it has made the pod.
CLIENT = """
kubectl create configmap settings
uid=$(kubectl run driver --image=busybox -o jsonpath={.metadata.uid})
owner='{"apiVersion":"v1","kind":"Pod","name":"driver","uid":"'$uid'"}'
kubectl patch configmap settings -p '{"metadata":{"ownerReferences":['$owner']}}'
"""
PLUGIN = "killpoint.pytest_plugin.plugin"
SWEEP = ("--settle", "1", "--patience", "1", "--", "sh", "-ec", CLIENT)


@pytest.fixture(scope="module")
def leak(tmp_path_factory, tools):
    return killpoint(tmp_path_factory.mktemp("leak"), "sweep", *SWEEP, env=tools)


def test_the_report_has_the_contracts_fields(leak):
    assert leak.status == 1
    report = leak.report
    assert (report["schema"], report["environment"]["cluster"]) == (1, "local")
    assert report["environment"]["components"]["kubernetes"] == "1.34.3"
    assert len({trial["id"] for trial in report["trials"]}) == len(report["trials"]) == 7
    assert leak.faults(verdict="fail") == at("kill-after", 1, 2) | at("kill-before", 2, 3)
    [trial] = leak.trials(id="kill-after-1")
    assert (trial["suite"], trial["subject"], trial["scheduler"]) == ("sweep", "sh", "default")
    assert trial["seconds"] > 0
    assert {(v["check"], v["kind"], v["name"]) for v in trial["violations"]} == {
        ("owner-references", "ConfigMap", "settings"),
        ("garbage-collection", "ConfigMap", "settings"),
    }


def test_trials_with_one_cause_are_one_finding(leak):
    assert leak.stdout.count("\nFAIL ") == 1
    text = " ".join(leak.stdout.split())
    assert "FAIL garbage-collection: ConfigMap settings outlives its job (4 of 7 trials)" in text
    assert "It is created at step 1 with no owner and gets one only at step 3." in text


def test_the_replay_command_of_a_finding_shows_it_again(leak, tools, tmp_path):
    [line] = [line for line in leak.stdout.splitlines() if "replay:" in line]
    _, _, command, folder, trial = shlex.split(line)
    again = killpoint(tmp_path, command, leak.folder / folder, trial, env=tools)
    assert again.status == 1
    assert again.faults() == again.faults(verdict="fail") == {"kill-after@1"}


def test_a_known_failure_keeps_its_verdict_and_does_not_count(tmp_path, tools):
    (tmp_path / "known.yaml").write_text("known: [{cause: no-owner, alias: ConfigMap/settings, reason: old}]")
    outcome = killpoint(tmp_path, "sweep", "--known-failures", "known.yaml", *SWEEP, env=tools)
    assert outcome.status == 0
    assert len(outcome.trials(verdict="fail", known="old")) == 4
    assert "KNOWN garbage-collection" in outcome.stdout


@pytest.mark.long
def test_plain_pytest_runs_a_suite_on_any_subject_file(tmp_path, tools):
    jobs = {"leaks": {"command": ["sh", "-ec", CLIENT]}, "sound": {"command": "kubectl run a --image=a"}}
    (tmp_path / "subject.json").write_text(json.dumps({"name": "mine", "jobs": jobs}))
    suite = FIXTURES.parent / "suites" / "test_owner_references.py"
    options = [
        "--killpoint-subject=subject.json",
        "--killpoint-settle=1",
        "--killpoint-patience=1",
        "-v",
        "-pno:cacheprovider",
    ]
    outcome = killpoint(tmp_path, suite, *options, env=tools, program="pytest")
    assert outcome.status == 1
    assert "[leaks] FAILED" in outcome.stdout
    assert "[sound] PASSED" in outcome.stdout
    assert outcome.faults(job="leaks", verdict="fail") == at("kill-after", 1, 2) | at("kill-before", 2, 3)


def test_the_plugin_is_inert_in_a_project_that_does_not_use_it(tmp_path):
    test = f"from sys import modules as m\ndef test(): assert {PLUGIN!r} in m and 'aiohttp' not in m"
    (tmp_path / "test_other.py").write_text(test)
    assert killpoint(tmp_path, program="pytest").status == 0
    assert not (tmp_path / "killpoint-runs").exists()


@pytest.mark.parametrize(
    ("verdicts", "strict", "status"),
    [
        ("pass skipped", False, ExitStatus.OK),
        ("pass skipped", True, ExitStatus.NO_ANSWER),
        ("skipped", False, ExitStatus.NO_ANSWER),
        ("", False, ExitStatus.NO_ANSWER),
        ("pass inconclusive", False, ExitStatus.NO_ANSWER),
        ("fail inconclusive skipped", True, ExitStatus.FAILED),
    ],
)
def test_exit_status(verdicts, strict, status):
    trials = [TrialResult(id=v, suite="s", subject="s", scheduler="s", verdict=v) for v in verdicts.split()]
    report = Report(environment=Environment(cluster="local"), complete=True, trials=trials)
    assert report.status(strict=strict) == status


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is damaged"),
        ("[]", "not a killpoint report"),
        ('{"schema": 2}', "Upgrade"),
        ('{"schema": 1}', "environment"),
    ],
)
def test_a_damaged_report_is_named(tmp_path, text, message):
    (tmp_path / "report.json").write_text(text)
    with pytest.raises(UsageError, match=f"report.json .*{message}"):
        Store(tmp_path).report()
