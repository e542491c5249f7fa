"""An entry survives what changes from run to run, and accepts no other leak. The sweeps are real."""

import pytest
from shell_subjects import run
from stored_runs import V1, call  # noqa: F401

from killpoint.results import known
from killpoint.results.models import Environment, Report
from killpoint.results.store import Store

# ruff: noqa: F811

NAMES = (
    "word() { tr -dc a-z < /dev/urandom | head -c 7; }; hash=$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')\n"
)
GATE = ("--known-failures", "known.yaml")


@pytest.fixture
def stored(sweep, history_of, tmp_path):
    """Sweeps a later version of the stored run's subject into `run`, beside that run's known failures."""
    (tmp_path / "known.yaml").write_text((V1 / "known.yaml").read_text())

    def stored(script, faults):
        trials = run(sweep, NAMES + script, faults, subject="client", version="2.0", settle=0.1).values()
        store = Store.create(tmp_path / "run")
        report = Report(environment=Environment(cluster="local"), complete=True)
        for trial in trials:
            history = history_of(trial)
            history.job.name = "submit"
            name = store.save_history(trial.id, history)
            report.trials.append(trial.model_copy(update={"job": "submit", "history": name}))
        store.save_report(report)

    return stored


def failing(outcome):
    return {v["alias"] for t in outcome.report["trials"] for v in t["violations"] if not v["known"]}


def test_an_entry_survives_a_new_name_version_and_step_with_a_like_name(stored, call):
    script = (
        'root=$(pod driver); map settings-a$hash "$root"; map settings-b$hash; own cm/settings-b$hash "$root"'
    )
    stored(script, "kill-after@3")
    outcome = call("judge", "run", *GATE)
    [trial] = outcome.trials(verdict="fail")
    assert (outcome.status, trial["violations"][0]["alias"]) == (0, "ConfigMap/settings-*#2")


def test_a_second_leak_with_a_like_name_fails_though_the_two_never_meet(stored, call, tmp_path):
    script = (
        'root=$(pod driver); for n in a b; do map settings-$n$hash; own cm/settings-$n$hash "$root"; done'
    )
    stored(script, "kill-after@2,kill-after@4")
    assert failing(call("judge", "run", *GATE)) == {"ConfigMap/settings-*#2"}
    call("accept", "run", *GATE, "--reason", "two")
    assert [entry.count for entry in known.load(tmp_path / "known.yaml")] == [1, 2]
    assert call("judge", "run", *GATE).status == 0


def test_a_star_stands_for_no_fixed_word_and_findings_are_accepted_one_by_one(stored, call):
    script = """
    map settings-extra; map cache-$(word); root=$(pod driver)
    for name in $(kubectl get cm -o name | grep -v kube-root); do own $name "$root"; done
    """
    stored(script, "kill-after@2,kill-after@3")
    assert len(failing(call("judge", "run", *GATE))) == 2
    outcome = call("accept", "run", *GATE, "--reason", "r", "--only", "ConfigMap/cache-*")
    assert "still fail: 1" in outcome.stdout
    outcome = call("judge", "run", *GATE)
    assert failing(outcome) == {"ConfigMap/settings-extra"}
    assert outcome.report["fixed"] == ["no-owner ConfigMap/settings-* of client submit (adopted late)"]


def test_an_object_that_borrows_an_accepted_alias_fails(stored, call, tmp_path):
    (tmp_path / "known.yaml").write_text("known: [{reason: r, cause: no-owner, alias: ConfigMap/settings}]")
    stored("root=$(pod driver); map settings || map crash", "reject=403@2")
    outcome = call("judge", "run", *GATE)
    violations = [v for trial in outcome.report["trials"] for v in trial["violations"]]
    assert {v["alias"] for v in violations} == {"ConfigMap/settings"}
    assert {(v["name"], v["known"]) for v in violations} == {("settings", "r"), ("crash", None)}
    call("accept", "run", *GATE, "--reason", "r")
    assert known.load(tmp_path / "known.yaml")[1].alias == "ConfigMap/crash"
