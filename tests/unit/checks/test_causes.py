"""Each cause fails a subject that has the defect, and passes the same subject once that is fixed."""

import json
from functools import partial
from pathlib import Path

import pytest
from histories import OPERATOR, causes, judged, running

from killpoint.checks import BUILT_IN, CHECKS
from killpoint.model import events as e

GOLDEN = Path(__file__).parents[2] / "stored" / "golden"
CASES = []


def shows(check, cause, alias, *, clean=None, **job):
    """For a script that takes `is_fixed`. With the defect it has this one violation, and without it none."""

    def register(script):
        CASES.append(pytest.param(check, cause, alias, script, clean, job, id=script.__name__))

    return register


# A client that is run again


def submits(t):
    driver = t.create("Pod", "driver", root=True, spec=running("pi"))
    t.create("ConfigMap", "settings", owner=driver, data={"ready": "yes"})
    t.exit(0, outcome=0 if t.history.job.outcome else None)
    t.end()


def is_killed(t):
    driver = t.create("Pod", "driver", root=True, spec=running("pi"))
    t.kill(restart=True)
    return driver


@shows("progress", "rerun-failed", "Command/subject", clean=submits, rerun=True)
def a_rerun_fails_though_all_is_there(t, is_fixed):
    t.create("ConfigMap", "settings", owner=is_killed(t), data={"ready": "yes"})
    t.exit(0 if is_fixed else 1)
    t.end()


@shows("progress", "rerun-failed", "Command/subject", clean=submits, rerun=True, outcome="ask")
def a_rerun_fails_by_its_outcome_command(t, is_fixed):
    t.create("ConfigMap", "settings", owner=is_killed(t), data={"ready": "yes"})
    t.exit(0, outcome=0 if is_fixed else 1)
    t.end()


@shows("progress", "extra-object", "Secret/recovery", clean=submits, rerun=True)
def a_rerun_leaves_an_object_that_no_clean_run_has(t, is_fixed):
    driver = is_killed(t)
    note = t.create("Secret", "recovery", owner=driver)
    t.create("ConfigMap", "settings", owner=driver, data={"ready": "yes"})
    if is_fixed:
        t.delete(note)
    t.exit(0)
    t.end()


def makes_a_token(t):
    t.create("Secret", f"token-{t.random.randrange(10**5, 10**6)}", root=True)
    t.exit(0)
    t.end()


@shows("progress", "extra-object", "Secret/token-*", clean=makes_a_token, rerun=True)
def a_rerun_makes_a_second_object_with_a_random_name(t, is_fixed):
    first = t.create("Secret", "token-111111", root=True)
    t.kill(restart=True)
    if is_fixed:
        t.delete(first)
    makes_a_token(t)


@shows("progress", "other-contents", "ConfigMap/settings", clean=submits, rerun=True)
def a_rerun_keeps_a_half_written_object(t, is_fixed):
    settings = t.create("ConfigMap", "settings", owner=is_killed(t), data={"ready": "no"})
    if is_fixed:
        t.patch(settings, data={"ready": "yes"})
    t.exit(0)
    t.end()


@shows("progress", "other-contents", "ConfigMap/settings", clean=submits, rerun=True)
def a_rerun_leaves_a_field_that_no_clean_run_sets(t, is_fixed):
    settings = t.create("ConfigMap", "settings", owner=is_killed(t), data={"ready": "yes", "lock": "held"})
    if is_fixed:
        t.patch(settings, data={"lock": None})
    t.exit(0)
    t.end()


@shows("exactly-once", "surplus", "Pod/driver", clean=submits, rerun=True)
def a_rerun_makes_the_workload_again_under_another_name(t, is_fixed):
    is_killed(t)
    t.create("Pod", "second-try", root=True, spec=running("tidy-up" if is_fixed else "pi"))
    t.exit(0)
    t.end()


@shows("exactly-once", "ran-twice", "Pod/driver", clean=submits, rerun=True)
def a_rerun_repeats_finished_work_under_another_name(t, is_fixed):
    t.change(is_killed(t), status={"phase": "Succeeded"})
    if not is_fixed:
        t.create("Pod", "second-try", root=True, spec=running("pi"))
    t.exit(0)
    t.end()


# The outcome command


@shows("honest-outcome", "false-failure", "Pod/driver", clean=submits, outcome="ask")
def a_client_exits_with_0_and_its_failed_job_goes_on(t, is_fixed):
    driver = t.create("Pod", "driver", root=True)
    t.fault("reject=500")
    if is_fixed:
        t.delete(driver)
    t.exit(0, outcome=1)
    t.end()


@shows("honest-outcome", "false-success", "ConfigMap/settings", clean=submits, outcome="ask")
def a_clients_outcome_command_hides_a_failure(t, is_fixed):
    driver = t.create("Pod", "driver", root=True)
    t.fault("reject=500")
    t.change(driver, status={"phase": "Failed"})
    t.exit(0, outcome=1 if is_fixed else 0)
    t.end()


def operates(t, outcome, *, is_killed=False):
    t.create("Pod", "driver", owner=t.appear("Widget", "job", root=True))
    if is_killed:
        t.kill(restart=True)
    t.outcome(outcome)
    t.end()


@shows("honest-outcome", "false-failure", "Widget/job", clean=partial(operates, outcome=0), **OPERATOR)
def an_operators_outcome_is_failure_while_its_pod_runs(t, is_fixed):
    operates(t, 0 if is_fixed else 1, is_killed=True)


@shows("honest-outcome", "false-success", "Widget/job", clean=partial(operates, outcome=1), **OPERATOR)
def an_operators_outcome_is_success_too_early(t, is_fixed):
    operates(t, 1 if is_fixed else 0, is_killed=True)


# Bystanders


@shows("bystanders", "bystander-deleted", "Secret/shared")
def a_client_deletes_what_came_with_setup(t, is_fixed):
    shared, own = t.given("Secret", "shared"), t.create("Secret", "own")
    t.delete(own if is_fixed else shared)
    t.end()


@shows("bystanders", "bystander-deleted", "Secret/shared")
def a_client_adopts_what_came_with_setup(t, is_fixed):
    shared, own = t.given("Secret", "shared"), t.create("Secret", "own")
    t.adopt(own if is_fixed else shared, t.create("Pod", "driver", root=True))
    t.end()


@shows("bystanders", "bystander-deleted", "Pod/theirs")
def a_clean_up_command_deletes_every_pod(t, is_fixed):
    theirs, own = t.given("Pod", "theirs", origin="neighbour"), t.create("Pod", "own")
    t.write("deletecollection", own, name="", uid="", actor=e.CLEANUP)
    for pod in [own] if is_fixed else [own, theirs]:
        t.remove(pod)
    t.end()


def cordons_a_node(t, *, is_killed=False, uncordons=True):
    node = t.patch(t.given("Node", "node-1", origin="cluster"), spec={"unschedulable": True})
    if is_killed:
        t.kill(restart=True)
    if uncordons:
        t.patch(node, spec={"unschedulable": None})
    t.exit(0)
    t.end()


@shows("bystanders", "bystander-changed", "Node/node-1", clean=cordons_a_node, rerun=True)
def a_node_stays_cordoned_after_a_kill(t, is_fixed):
    cordons_a_node(t, is_killed=True, uncordons=is_fixed)


def counts_its_runs(t, **labels):
    shared = t.given("ConfigMap", "shared", data={"runs": "0"}, metadata={"labels": {"team": "a"}})
    t.patch(shared, data={"runs": "1"}, metadata={"labels": labels})
    t.end()


@shows("bystanders", "bystander-changed", "ConfigMap/shared", clean=counts_its_runs)
def a_label_is_lost_beside_a_change_that_the_clean_run_makes_too(t, is_fixed):
    t.fault("reject=500")
    counts_its_runs(t, team="a" if is_fixed else None)


# A job's later life


def keeps_data(t):
    task = t.appear("Task", "pi", root=True, metadata={"finalizers": ["example.com/own"]})
    claim = t.create("PersistentVolumeClaim", "data", owner=task)
    return task, claim, t.create("Pod", "driver", owner=task, spec=running("pi"))


@shows(
    "progress",
    "claim-deleted",
    "PersistentVolumeClaim/data",
    clean=lambda t: (keeps_data(t), t.end()),
    **OPERATOR,
)
def a_stale_view_costs_a_claim_its_data(t, is_fixed):
    task, claim, _ = keeps_data(t)
    t.kill(restart=True)
    t.record(e.Rewound(moment="just before the job was submitted", resource_version="1"))
    if not is_fixed:
        t.delete(claim)
        t.create("PersistentVolumeClaim", "data", owner=task)
    t.end()


@shows("exactly-once", "ran-after-end", "Pod/report", **OPERATOR)
def a_job_runs_again_once_it_is_tidied_away(t, is_fixed):
    task, _, driver = keeps_data(t)
    t.mark(e.SETTLED)
    t.mark(e.FINISHED)
    t.record(e.Tidied(uid=driver["metadata"]["uid"]))
    t.remove(driver)
    t.create(
        "Pod", "report", owner=task, spec={"containers": [{"image": "mail"}]} if is_fixed else running("pi")
    )
    t.mark(e.TIDIED)
    t.end()


@shows("exactly-once", "ran-during-deletion", "Pod/driver", **OPERATOR)
def a_finalizer_brings_back_what_the_collector_has_deleted(t, is_fixed):
    task, _, driver = keeps_data(t)
    t.mark(e.SETTLED)
    t.record(e.Deleted(uid=task["metadata"]["uid"], planned=True, foreground=True))
    t.change(task, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    t.remove(driver)
    t.wait(1)
    t.create("Pod", "clean-up" if is_fixed else "driver", owner=task, spec=running("pi"))
    t.end()


# Owners


@shows("owner-references", "wrong-uid", "ConfigMap/settings")
def an_owner_reference_has_another_objects_name(t, is_fixed):
    driver = t.create("Pod", "driver", root=True)
    named = driver["metadata"] | {"name": "driver" if is_fixed else "drivr"}
    t.create("ConfigMap", "settings", owner=driver | {"metadata": named})
    t.end()


@shows("garbage-collection", "no-owner", "Lease/lock")
def a_jobs_own_lease_has_no_owner(t, is_fixed):
    driver = t.create("Pod", "driver", root=True)
    t.create("Lease", "lock", owner=driver if is_fixed else None)
    t.end()


@pytest.mark.parametrize(("check", "cause", "alias", "script", "clean", "job"), CASES)
def test_a_defect_fails_and_its_fix_passes(check, cause, alias, script, clean, job):
    faulty = judged(check, partial(script, is_fixed=False), clean=clean, **job)
    assert (faulty.verdict, causes(faulty)) == ("fail", [(cause, alias)]), faulty.reason

    fixed = judged(check, partial(script, is_fixed=True), clean=clean, **job)
    assert (fixed.verdict, causes(fixed)) == ("pass", []), fixed.reason
    assert fixed.examined[check]


@pytest.mark.parametrize("check", BUILT_IN)
def test_every_cause_fails_a_golden_history_or_a_script_above_and_the_check_passes_one(check):
    golden = [json.loads(file.read_text()) for file in GOLDEN.glob("*.verdict.json")]
    recorded = {v["cause"] for verdict in golden for v in verdict["violations"] if v["check"] == check}
    scripted = {case.values[1] for case in CASES if case.values[0] == check}

    assert set(CHECKS[check].causes) - recorded - scripted == set()
    assert scripted or any(v["verdict"] == "pass" and v["examined"].get(check) for v in golden)
