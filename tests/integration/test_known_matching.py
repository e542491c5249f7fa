"""An entry survives what changes from run to run, and accepts no other bug. The sweeps are real."""

import shutil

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
def file(tmp_path):
    return tmp_path / "known.yaml"


@pytest.fixture
def gate(sweep, history_of, tmp_path, file, call):
    """Sweeps a version of one subject into `run`, and judges it with the known failures."""
    file.write_text("")

    def gate(script, faults, **keys):
        trials = run(sweep, NAMES + script, faults, subject="client", settle=0.1, **keys).values()
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        store = Store.create(tmp_path / "run")
        report = Report(environment=Environment(cluster="local"), complete=True)
        for trial in trials:
            history = history_of(trial)
            history.job.name = "submit"
            name = store.save_history(trial.id, history)
            report.trials.append(trial.model_copy(update={"job": "submit", "history": name}))
        store.save_report(report)
        return call("judge", "run", *GATE)

    return gate


@pytest.fixture
def accept(call, file):
    def accept(*options):
        assert call("accept", "run", *GATE, "--reason", "r", *options).status == 0
        return known.load(file)

    return accept


def late(name):
    """It leaks if the client dies before its last write."""
    return f'name={name}; map $name; root=$(pod driver); own cm/$name "$root"'


def failing(outcome, key="alias"):
    return {v[key] for t in outcome.report["trials"] for v in t["violations"] if not v["known"]}


def test_an_entry_for_a_window_takes_a_new_step_and_no_other_shape(gate, accept):
    assert gate(late("job-k8sconf"), "kill-after@1").status == 1
    [entry] = accept()
    assert (entry.alias, entry.faults) == ("ConfigMap/job-k8sconf", ["kill-after"])
    assert gate(f"map first; kubectl delete cm first; {late('job-k8sconf')}", "kill-before@4").status == 0
    assert failing(gate(late("job-s3creds"), "kill-after@1")) == {"ConfigMap/job-s3creds"}
    assert failing(gate(late("job-k8sconf"), "reject=403@2")) == {"ConfigMap/job-k8sconf"}


def test_no_entry_for_a_window_takes_a_leak_in_a_clean_run(gate, accept, call, file):
    gate("map job-k8sconf; pod driver", "kill-after@1")
    for keys in ("faults: kill-after", "found-by: [kill-after]"):
        file.write_text(f"known: [{{reason: r, cause: no-owner, alias: ConfigMap/job-k8sconf, {keys}}}]")
        outcome = call("judge", "run", *GATE)
        assert [bool(trial["known"]) for trial in outcome.trials(verdict="fail")] == [False, True]
    assert accept()[1].faults == ["none"]
    assert call("judge", "run", *GATE).status == 0


def test_the_star_that_the_release_guessed_keeps_its_name_and_takes_no_plain_word(gate, file):
    file.write_text("known: [{reason: r, cause: no-owner, alias: ConfigMap/job-*, count: 2}]")
    outcome = gate("map job-k8sconf; map job-settings; pod driver", "kill-before@1")
    assert failing(outcome) == {"ConfigMap/job-settings"}


def test_a_measured_star_takes_a_rerun_and_no_fixed_name(gate, accept):
    gate(late("job-$(word)"), "kill-after@1")
    assert accept()[0].alias == "ConfigMap/job-*"
    assert gate(late("job-$(word)"), "kill-after@1").status == 0
    assert gate(late("job-s3creds"), "kill-after@1").status == 1


def test_an_entry_survives_a_new_day(gate, accept):
    gate(late("log-2026-12-31-$(date +%H-%M-%S)"), "kill-after@1")
    accept()
    assert gate(late("log-2027-01-01-$(date -d '+100 min' +%H-%M-%S)"), "kill-after@1").status == 0


def test_a_released_entry_survives_a_new_step_with_a_like_name(gate, file):
    file.write_text((V1 / "known.yaml").read_text())
    script = 'r=$(pod driver); map settings-$(word) "$r"; map settings-$hash; own cm/settings-$hash "$r"'
    outcome = gate(script, "kill-after@3")
    [trial] = outcome.trials(verdict="fail")
    assert (outcome.status, trial["violations"][0]["alias"]) == (0, "ConfigMap/settings-*#2")


def test_a_second_leak_with_a_like_name_fails_though_the_two_never_meet(gate, accept, call, file):
    file.write_text((V1 / "known.yaml").read_text())
    script = 'r=$(pod driver); for n in a b; do map settings-$n$hash; own cm/settings-$n$hash "$r"; done'
    assert failing(gate(script, "kill-after@2,kill-after@4")) == {"ConfigMap/settings-*#2"}
    assert [entry.count for entry in accept()] == [1, 2]
    assert call("judge", "run", *GATE).status == 0


def test_only_a_sweep_of_every_step_shows_an_entry_to_be_fixed(gate, accept):
    gate(late("settings"), "kill-after@1")
    [entry] = accept()
    outcome = gate(late("settings"), "kill-after@3")
    assert (outcome.status, outcome.report["fixed"], accept("--prune")) == (0, [], [entry])
    outcome = gate('root=$(pod driver); map settings "$root"', "kill-after")
    assert (outcome.report["fixed"], accept("--prune")) == ([str(entry)], [])


STUCK = 'root=$(ref pod driver || pod driver); map a "$root"; map b "$root"'


def test_a_finding_is_accepted_with_its_effects_and_its_error(gate, accept, call, file):
    outcome = gate(STUCK, "kill-after@2", rerun=True, checks="progress")
    assert failing(outcome, "cause") == {"rerun-failed", "never-made"}
    rerun, effect = accept("--only", "rerun-failed")
    assert (rerun.says, effect.alias) == ("Error from server (AlreadyExists)", "ConfigMap/b")
    assert call("judge", "run", *GATE).status == 0

    both = file.read_text()
    for text in both.split("  - ")[1:]:  # neither takes the other along
        file.write_text(f"known:\n  - {text}")
        assert len(failing(call("judge", "run", *GATE), "cause")) == 1
    file.write_text("known: [{reason: r, cause: never-made, alias: ConfigMap/b, found-by: kill-after}]")
    assert call("judge", "run", *GATE).status == 0  # the release knew no `rerun-failed`

    file.write_text(both)
    other = f"if kubectl get cm a; then echo 'error: the lock is held' >&2; exit 1; fi; {STUCK}"
    outcome = gate(other, "kill-after@2", rerun=True, checks="progress")
    assert failing(outcome, "cause") == {"rerun-failed"}


def test_a_released_entry_takes_what_restates_its_leak(gate, file):
    file.write_text((V1 / "known.yaml").read_text())
    outcome = gate(late("settings-$hash"), "kill-after@1", rerun=True)
    [trial] = outcome.trials(verdict="fail")
    assert (outcome.status, {v["cause"] for v in trial["violations"]}) == (0, {"no-owner", "extra-object"})


def test_other_contents_are_accepted_field_by_field(gate, accept):
    def script(field):
        return f"""
        root=$(ref pod driver || pod driver); a=1 b=1
        if kubectl get cm last; then exit 0; fi
        if kubectl get cm state; then {field}=2; else map state "$root"; fi
        kubectl label cm state --overwrite a=$a b=$b
        map last "$root"
        """

    gate(script("a"), "kill-after@2", rerun=True)
    entry, effect = accept()
    assert (entry.cause, entry.says) == ("other-contents", "field metadata.labels.a")
    assert effect.cause == "false-success"
    assert failing(gate(script("b"), "kill-after@2", rerun=True), "cause") == {"other-contents"}
