"""One cause is one finding, led by the first thing that went wrong."""

from functools import partial

from histories import OPERATOR, judged

from killpoint.results import findings

ALL = "owner-references,garbage-collection,progress,honest-outcome,exactly-once"
NAMES = ("a", "b", "c")


def grouped(clean, *scripts, **job):
    trials = [judged(ALL, script, clean=clean, id=str(n), **job) for n, script in enumerate(scripts, 1)]
    return findings.group(trials)


def headlines(found):
    return [(findings.title(finding.violation), finding.trials) for finding in found]


def installs(t, *, killed_after=None, error=""):
    root = t.create("Secret", "release", root=True)
    for name in NAMES[:killed_after]:
        t.create("ConfigMap", name, owner=root)
    if killed_after is not None:
        t.kill(restart=True)
        t.say(error)
    t.exit(1 if error else 0)
    t.end()


def test_a_rerun_that_fails_is_one_finding_with_its_error_and_every_step():
    error = "Error: release web-{}: another operation is in progress"
    scripts = (partial(installs, killed_after=n, error=error.format(n)) for n in range(4))
    [finding] = grouped(installs, *scripts, installs, rerun=True)
    assert (finding.violation.cause, finding.violation.error) == ("rerun-failed", error.format(0))
    assert (finding.trials, finding.out_of) == (["1", "2", "3", "4"], 5)
    assert finding.effects == [f"ConfigMap {name} is missing after a fault" for name in NAMES]


def test_reruns_that_fail_for_two_reasons_are_two_findings():
    scripts = (partial(installs, killed_after=3, error=error) for error in ("Error: locked", "KeyError"))
    assert [finding.trials for finding in grouped(installs, *scripts, rerun=True)] == [["1"], ["2"]]


def operates(t, *, names=NAMES, leak=None):
    root = t.appear("Widget", "job", root=True)
    for name in names:
        t.create("ConfigMap", name, owner=None if name == leak else root)
    if not t.run:
        t.kill(restart=True)
    t.end()


def test_trials_that_stop_short_join_the_one_that_lacks_most():
    found = grouped(operates, *(partial(operates, names=NAMES[:n]) for n in (2, 0, 1)), **OPERATOR)
    [(title, trials)] = headlines(found)
    assert (title, sorted(trials)) == ("ConfigMap a is missing after a fault", ["1", "2", "3"])


def test_trials_of_different_scenarios_do_not_join():
    scripts = (partial(operates, names=NAMES[:n]) for n in (0, 2))
    first, second = (judged(ALL, script, clean=operates, **OPERATOR) for script in scripts)
    found = findings.group([first, second.model_copy(update={"scenario": "fails"})])
    assert [finding.violation.alias for finding in found] == ["ConfigMap/a", "ConfigMap/c"]


def test_trials_that_each_lose_another_object_stay_apart():
    found = grouped(operates, partial(operates, names="bc"), partial(operates, names="ab"), **OPERATOR)
    assert [finding.violation.alias for finding in found] == ["ConfigMap/a", "ConfigMap/c"]


def test_a_leak_is_one_finding_for_each_object_and_the_check_that_shows_the_harm_leads():
    found = grouped(operates, *(partial(operates, leak=name) for name in "aba"), **OPERATOR)
    assert headlines(found) == [
        ("ConfigMap a outlives its job", ["1", "3"]),
        ("ConfigMap b outlives its job", ["2"]),
    ]
    assert found[0].checks == ["garbage-collection", "owner-references"]


def test_a_leak_that_the_clean_run_has_too_follows_from_nothing():
    found = grouped(partial(operates, leak="a"), partial(operates, leak="a", names="ab"), **OPERATOR)
    assert {finding.violation.cause for finding in found} == {"no-owner", "never-made"}


def test_a_duplicate_explains_its_own_leak():
    def script(t):
        t.create("Pod", "driver-*", owner=t.appear("Widget", "job", root=True))
        if not t.run:
            t.kill(restart=True)
            t.create("Pod", "driver-*")
        t.end()

    [finding] = grouped(script, script, **OPERATOR)
    assert finding.violation.cause == "surplus"
    assert set(finding.checks) == {"exactly-once", "progress", "garbage-collection", "owner-references"}


def test_a_new_violation_is_not_filed_under_an_accepted_one():
    trial = judged("progress", partial(installs, killed_after=2, error="Error"), clean=installs, rerun=True)
    trial.violations[0].known = "reported upstream"
    found = [(finding.violation.cause, finding.violation.known) for finding in findings.group([trial])]
    assert found == [("never-made", None), ("rerun-failed", "reported upstream")]


def test_two_jobs_have_a_finding_each():
    script = partial(operates, leak="a")
    trials = [judged(ALL, script, clean=operates, id=name, name=name, **OPERATOR) for name in "xy"]
    assert [(finding.job, finding.out_of) for finding in findings.group(trials)] == [("x", 1), ("y", 1)]
