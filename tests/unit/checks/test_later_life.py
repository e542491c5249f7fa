"""What the checks let pass, and what they do not, once a job has started."""

from dataclasses import replace
from functools import partial

import pytest
from histories import OPERATOR, causes, clean_runs, compared, judged, played, running

from killpoint.engine import baseline
from killpoint.kube import objects
from killpoint.model import end_states
from killpoint.model import events as e
from killpoint.results import verdicts
from killpoint.scenarios.ending import has_not_ended


def starts(t, **root):
    task = t.appear("Task", "pi", root=True, **root)
    driver = t.create("Pod", "driver", owner=task, spec=running("pi"))
    return t.patch(task, status={"phase": "Running"}), driver


def lives(t):
    starts(t)
    t.end()


def loses(t, driver):
    t.fault("delete=driver")
    t.record(e.Deleted(uid=objects.uid(driver)))
    t.remove(driver)


def after_a_loss(reaction, *, is_killed):
    def script(t):
        task, driver = starts(t)
        loses(t, driver)
        if is_killed:
            t.kill(restart=True)
        if reaction == "replaces":
            t.create("Pod", "driver", owner=task, spec=running("pi"))
        elif reaction == "fails":
            t.patch(task, status={"phase": "Failed"})
        t.end()

    return script


def with_controls(script, *controls):
    learnt = [baseline.learn(clean_runs(control, **OPERATOR))[0] for control in controls]
    history = replace(compared(script, lives, **OPERATOR), controls=learnt)
    return verdicts.judge(history, ["progress", "exactly-once"], [], id="trial", suite="sweep")


@pytest.mark.parametrize(
    ("alone", "with_a_crash", "found"),
    [
        ("replaces", "replaces", []),
        ("fails", "fails", []),
        ("nothing", "nothing", []),
        ("nothing", "replaces", []),  # it only looks when it starts
        ("replaces", "nothing", [("never-made", "Pod/driver")]),
        ("replaces", "fails", [("never-made", "Pod/driver"), ("other-contents", "Task/pi")]),
        ("fails", "nothing", [("other-status", "Task/pi")]),
        ("fails", "replaces", [("never-removed", "Pod/driver"), ("other-contents", "Task/pi")]),
    ],
)
def test_a_crash_beside_a_loss_must_change_nothing(alone, with_a_crash, found):
    result = with_controls(after_a_loss(with_a_crash, is_killed=True), after_a_loss(alone, is_killed=False))
    assert causes(result) == found
    assert result.examined["progress"]


@pytest.mark.parametrize(
    ("with_a_crash", "passes"), [("replaces", True), ("fails", True), ("nothing", False)]
)
def test_where_the_controls_end_in_two_ways_a_trial_has_to_end_in_one_of_them(with_a_crash, passes):
    def either(t):
        after_a_loss("fails" if t.run == 1 else "replaces", is_killed=False)(t)

    assert (with_controls(after_a_loss(with_a_crash, is_killed=True), either).verdict == "pass") == passes


def test_a_loss_with_no_control_is_not_judged_by_progress():
    result = with_controls(after_a_loss("nothing", is_killed=True))
    assert (result.verdict, list(result.examined)) == ("pass", ["exactly-once"])


def test_a_control_that_lost_something_else_is_not_used():
    def loses_nothing(t):
        t.fault("delete=driver")
        lives(t)

    assert "progress" not in with_controls(after_a_loss("nothing", is_killed=True), loses_nothing).examined


def edited(t, *, settings, is_killed=False):
    task, _ = starts(t)
    t.fault('edit=root:{"spec":{"workers":2}}')
    t.record(e.Edited(uid=objects.uid(task), patch={"spec": {"workers": 2}}))
    if is_killed:
        t.kill(restart=True)
    t.create("ConfigMap", "settings", owner=task, data={"workers": settings})
    t.end()


@pytest.mark.parametrize(("settings", "fails"), [("1", False), ("2", False), ("3", True)])
def test_after_an_edit_an_object_may_be_as_if_the_edit_had_come_first(settings, fails):
    controls = partial(edited, settings="1"), partial(edited, settings="2")
    result = with_controls(partial(edited, settings=settings, is_killed=True), *controls)
    assert causes(result) == [("other-contents", "ConfigMap/settings")] * fails


def updated(t, *, runs=1, size="2"):
    task, driver = starts(t)
    settings = t.create("ConfigMap", "settings", owner=task, data={"workers": "1"})
    t.mark(e.SETTLED)
    t.record(e.Updated(uid=objects.uid(task), fields="spec.workers", resource_version="9"))
    if t.run == 0:
        t.kill(restart=True)
    t.patch(settings, data={"workers": size})
    for _ in range(runs - 1):
        t.delete(driver)
        driver = t.create("Pod", "driver", owner=task, spec=running("pi"))
    t.mark(e.UPDATED)
    t.end()


@pytest.mark.parametrize(
    ("clean", "trial", "found"),
    [
        ({}, {}, []),
        ({}, {"size": "1"}, [("other-contents", "ConfigMap/settings")]),
        ({}, {"runs": 2}, [("ran-twice", "Pod/driver")]),
        ({"runs": 2}, {"runs": 2}, []),
    ],
)
def test_an_update_is_compared_like_the_start(clean, trial, found):
    script, clean = partial(updated, **trial), partial(updated, **clean)
    assert causes(judged("progress,exactly-once", script, clean=clean, **OPERATOR)) == found


def deleted_in_the_foreground(t, *, finalizer, pause=0, times=1, reads=False, is_in_a_pass=False):
    task, driver = starts(t, metadata={"finalizers": [finalizer]})
    t.record(e.Request(verb="watch", resource="tasks", kind="Task", code=200))
    t.mark(e.SETTLED)
    if is_in_a_pass:
        t.record(e.Request(verb="list", resource="tasks", kind="Task", code=200))
    t.record(e.Deleted(uid=objects.uid(task), planned=True, foreground=True, sent_at=t.now))
    t.change(task, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    if reads:
        t.record(e.Request(verb="list", resource="tasks", kind="Task", code=200))
    for _ in range(times):
        t.remove(driver)
        t.wait(pause)
        driver = t.create("Pod", "driver", owner=task, spec=running("pi"))
    t.end()


@pytest.mark.parametrize(
    ("how", "fails"),
    [
        ({"finalizer": "example.com/own"}, False),
        ({"finalizer": "example.com/own", "reads": True}, True),
        ({"finalizer": "example.com/own", "pause": 1}, True),
        ({"finalizer": "example.com/own", "pause": 1, "is_in_a_pass": True}, False),
        ({"finalizer": "foregroundDeletion", "reads": True, "pause": 1, "times": 3}, False),
        ({"finalizer": "foregroundDeletion", "times": 10}, True),
    ],
)
def test_a_race_with_the_collector_is_only_a_note(how, fails):
    result = judged("exactly-once", partial(deleted_in_the_foreground, **how), **OPERATOR)
    assert any(cause == "ran-during-deletion" for cause, _ in causes(result)) == fails
    assert fails or any("in a race" in note for note in result.notes)


def completes(t, **status):
    task, driver = starts(t)
    t.mark(e.SETTLED)
    t.record(e.FinishBegan())
    driver = t.change(driver, status={"phase": "Succeeded"})
    t.patch(task, status=status)
    t.mark(e.FINISHED)
    return task, driver


@pytest.mark.parametrize(
    ("status", "has_ended"), [({"phase": "Succeeded"}, True), ({"done": True}, True), ({}, False)]
)
def test_a_job_has_ended_once_the_subject_has_recorded_that(status, has_ended):
    [history, *_] = clean_runs(partial(completes, **status), **OPERATOR)
    assert end_states.has_ended(history) == has_ended


@pytest.mark.parametrize("goes_on", ["helper", "other", "new"])
def test_a_jobs_own_retry_of_a_pod_that_killpoint_failed_is_not_the_subjects_work(goes_on):
    def fails(t):
        spec = running("pi") | {"restartPolicy": "Never"}
        task = t.appear("Task", "pi", root=True)
        jobs = {name: t.create("Job", name, owner=task) for name in ("helper", "other")}
        pod = t.appear("Pod", "helper-a", owner=jobs["helper"], spec=spec, status={"phase": "Running"})
        t.mark(e.SETTLED)
        t.record(e.FinishBegan())
        t.change(pod, status={"phase": "Failed"})
        t.record(e.PodFailed(uid=pod["metadata"]["uid"], seen=0, planned=True))
        t.patch(task, status={"phase": "Failed"})
        t.wait(10)
        job = jobs.get(goes_on) or t.create("Job", goes_on, owner=task)
        t.appear("Pod", "helper-b", owner=job, spec=spec, status={"phase": "Running"})
        t.mark(e.FINISHED)

    found = list(causes(judged("honest-outcome", fails, **OPERATOR)))
    assert found == ([] if goes_on == "helper" else [("false-failure", "Task/pi")])


@pytest.mark.parametrize(("phase", "found"), [("Running", []), ("Succeeded", [("ran-twice", "Pod/driver")])])
def test_what_is_tidied_away_at_a_heartbeat_is_only_lost(phase, found):
    def beats(t):
        task, driver = starts(t)
        return t.patch(task, status={"phase": "Running", "beat": t.history.namespace[::-1]}), driver

    def clean(t):
        beats(t)
        t.end()

    def script(t):
        task, driver = beats(t)
        t.change(driver, status={"phase": "Succeeded"})
        t.patch(task, status={"phase": phase, "beat": "later"})
        t.fault("tidy")
        t.record(e.Tidied(uid=objects.uid(driver)))
        t.remove(driver)
        t.create("Pod", "driver", owner=task, spec=running("pi"))
        t.end()

    assert causes(judged("exactly-once", script, clean=clean, **OPERATOR)) == found


@pytest.mark.parametrize(
    ("usually", "leads"), [("Running", {"false-failure"}), ("Failed", {"false-failure", "never-made"})]
)
def test_what_an_operator_leaves_undone_follows_from_its_false_failure(usually, leads):
    def reports(t, phase):
        task = t.appear("Task", "pi", root=True)
        t.create("Pod", "driver", owner=task, spec=running("pi"))
        return t.patch(task, status={"phase": phase})

    def clean(t):
        t.create("ConfigMap", "settings", owner=reports(t, usually))
        t.end()

    def script(t):
        t.fault("lost-reply")
        reports(t, "Failed")
        t.end()

    result = judged("progress,honest-outcome", script, clean=clean, **OPERATOR)
    assert {violation.cause for violation in result.violations if not violation.follows} == leads


def test_a_root_that_goes_with_its_job_is_named_as_the_reason():
    def deletes_its_root(t):
        task, _ = starts(t)
        t.mark(e.SETTLED)
        t.record(e.FinishBegan())
        t.delete(task)
        t.mark(e.FINISHED)

    assert "its root is gone" in has_not_ended(played(deletes_its_root, **OPERATOR))
    assert "does not record" in has_not_ended(played(completes, **OPERATOR))


@pytest.mark.parametrize(("phase", "found"), [("Succeeded", []), ("Failed", [("false-failure", "Task/pi")])])
def test_tidying_must_not_turn_a_success_into_a_failure(phase, found):
    def script(t):
        task, driver = completes(t, phase="Succeeded")
        t.record(e.Tidied(uid=objects.uid(driver), seen=len(t.history.versions)))
        t.remove(driver)
        t.patch(task, status={"phase": phase})
        t.mark(e.TIDIED)
        t.end()

    assert causes(judged("honest-outcome", script, **OPERATOR)) == found


@pytest.mark.parametrize(("at_start", "fails"), [("Running", True), ("Complete", False)])
def test_with_no_role_a_success_counts_only_if_it_follows_the_pods_end(at_start, fails):
    def script(t):
        task, driver = starts(t)
        t.patch(task, status={"phase": at_start})
        t.mark(e.SETTLED)
        t.record(e.FinishBegan())
        t.change(driver, status={"phase": "Failed"})
        t.patch(task, status={"phase": "Complete"})
        t.mark(e.FINISHED)
        t.end()

    assert causes(judged("honest-outcome", script, **OPERATOR)) == [("false-success", "Task/pi")] * fails


def test_the_pods_that_end_a_job_are_meant_to_end_and_work_for_no_other_pod():
    def script(t):
        task, driver = starts(t)
        t.create("Pod", "executor", owner=driver)
        t.create("Pod", "dashboard", owner=task, spec={"restartPolicy": "Always"})
        t.appear("Pod", "of-a-job", owner=t.create("Job", "step", owner=task))

    [history, *_] = clean_runs(script, **OPERATOR)
    assert list(map(objects.name, history.with_role(history.state(), "finisher"))) == ["driver", "of-a-job"]


def test_a_stuck_finalizer_quotes_the_write_that_was_refused():
    def script(t):
        root = t.appear("Widget", "job", root=True, metadata={"finalizers": ["example.com/clean-up"]})
        t.mark(e.SETTLED)
        t.record(e.RootsDeleted())
        t.change(root, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
        t.write("update", root, code=403, error="the namespace is being terminated")
        t.mark(e.END)

    [violation] = judged("finalizers", script, **OPERATOR).violations
    assert violation.message.endswith("update Widget job got 403: the namespace is being terminated")


@pytest.mark.parametrize(("is_made_again", "says"), [(True, "made it again"), (False, "gets further")])
def test_an_object_that_is_made_again_is_told_from_one_that_was_never_deleted(is_made_again, says):
    def script(t, has_fault=True):
        root = t.appear("Widget", "job", root=True)
        scratch = t.create("ConfigMap", "scratch", owner=root)
        if is_made_again or not has_fault:
            t.delete(scratch)
        if has_fault:
            t.kill(restart=True)
        if has_fault and is_made_again:
            t.create("ConfigMap", "scratch", owner=root)
        t.end()

    [violation] = judged("progress", script, clean=partial(script, has_fault=False), **OPERATOR).violations
    assert violation.cause == "never-removed"
    assert says in violation.message
