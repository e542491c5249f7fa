"""Only what the clean runs agree on is swept and compared."""

from histories import OPERATOR, clean_runs, played, running

from killpoint.engine import baseline
from killpoint.model import events as e
from killpoint.model.waiting import Reason


def plan(script, **job):
    steps, unswept = baseline.steps(clean_runs(script, **job))
    return [str(step) for step in steps if not step.varies], list(map(str, unswept))


def test_parallel_writes_with_random_names_are_swept_in_the_first_runs_order():
    def script(t):
        prefix = t.random.randrange(10**4, 10**5)
        for name in "ab" if t.run == 1 else "ba":
            t.create("Pod", f"{prefix}-{name}")
        t.end()

    assert plan(script) == (["create Pod …-a", "create Pod …-b"], [])


def test_a_write_that_only_some_runs_make_is_not_swept_and_is_said_to_be():
    def script(t):
        t.create("Pod", "driver")
        if t.run < 3:
            t.create("Secret" if t.run == 1 else "ConfigMap", "cache")
        t.end()

    assert plan(script) == (["create Pod driver"], ["create Secret cache", "create ConfigMap cache"])


def test_a_write_that_is_made_a_varying_number_of_times_is_swept_as_often_as_in_every_run():
    def script(t):
        pod = t.create("Pod", "driver")
        for count in range(5 - t.run):
            t.patch(pod, data={"count": count})
        t.end()

    assert plan(script) == (["create Pod driver", "patch Pod driver", "patch Pod driver"], [])


def beats(t):
    lease = t.create("Lease", "a", spec={"holder": "me"})
    for count in range(6):
        t.wait(2)
        t.patch(lease, spec={"count": count})
    t.mark(e.SETTLED, after=1, reason=Reason.NEVER_QUIET)


def test_two_beats_of_a_heartbeat_are_swept_and_its_field_is_not_compared():
    assert plan(beats, **OPERATOR) == (["create Lease a", "patch Lease a", "patch Lease a"], [])
    learnt, _ = baseline.learn(clean_runs(beats, **OPERATOR))
    assert learnt.ends[e.SETTLED].contents["Lease/a"].same == {"spec.holder": "me"}
    assert learnt.is_never_quiet


def test_what_is_made_for_ever_is_not_counted():
    def script(t):
        t.create("Pod", "driver")
        for _ in range(4):
            t.wait(2)
            t.create("Pod", "probe-*")
        t.mark(e.SETTLED, after=1)

    learnt, _ = baseline.learn(clean_runs(script, **OPERATOR))
    assert learnt.most == {"Pod/driver": 1}
    assert learnt.ends[e.SETTLED].made == ["Pod/driver"]
    assert learnt.ends[e.SETTLED].allowed == {"Pod/driver": 1, "Pod/probe-*": None}


def test_an_end_state_asks_for_the_least_and_allows_the_most():
    def script(t):
        t.delete(t.create("Secret", "scratch"))
        for _ in range(t.run):
            t.create("Pod", "worker-*")
        t.end()

    learnt, varying = baseline.learn(clean_runs(script))
    end = learnt.ends[e.SETTLED]
    assert (end.made, end.allowed, end.gone) == (["Pod/worker-*"], {"Pod/worker-*": 3}, ["Secret/scratch"])
    assert (learnt.most, varying) == ({}, ["Pod worker-…", "the number of Pod worker-…"])


def test_only_the_reports_that_agree_are_expected():
    def script(t):
        t.patch(t.appear("Widget", "a", root=True), status={"phase": "Running", "syncState": "ab"[t.run % 2]})
        t.outcome(t.run % 2)
        t.end()

    learnt, varying = baseline.learn(clean_runs(script, **OPERATOR))
    assert (learnt.ends[e.SETTLED].reports, learnt.ends[e.SETTLED].succeeded) == ({"phase": "Running"}, None)
    assert varying == ["the root's syncState"]


def test_what_a_second_run_changes_with_no_fault_is_not_compared_but_workloads_are_still_counted():
    def script(t, revisions=1):
        t.create("ConfigMap", "release", data={"revision": str(revisions), "chart": "a"})
        for _ in range(revisions):
            t.create("Pod", "hook-*")
        t.end()

    learnt, _ = baseline.learn(clean_runs(script), [played(lambda t: script(t, revisions=2))])
    assert learnt.ends[e.SETTLED].contents["ConfigMap/release"].same == {
        "data.revision": None,
        "data.chart": "a",
    }
    assert learnt.most == {"Pod/hook-*": 1}


def test_a_program_is_known_by_the_parts_that_agree():
    learnt, _ = baseline.learn(clean_runs(lambda t: t.create("Pod", "a", spec=running(str(t.run)))))
    assert learnt.programs == {"Pod/a": {"0.args": "null", "0.image": '"busybox"', "labels": "{}"}}


def test_only_what_is_wrong_in_every_run_is_unmended():
    def script(t):
        root = t.create("Pod", "driver", root=True)
        t.create("Secret", "always")
        t.create("Secret", "once", owner=None if t.run == 2 else root)
        t.end()

    assert baseline.learn(clean_runs(script))[0].unmended == [("Secret/always", "no-owner")]


def test_the_profile_has_no_trials_id_in_it():
    def script(t):
        t.record(e.Request(verb="get", resource="leases", name=f"{t.id}-leader", elects_leader=True))
        driver = t.create("Pod", f"{t.id}-driver", root=True)
        t.record(e.PodCompleted(uid=driver["metadata"]["uid"]))
        t.create("Secret", "result")

    profile = baseline.profile(clean_runs(script))
    assert (profile.roots, profile.leader_leases) == (["Pod/{id}-driver"], ["{id}-leader"])
    assert profile.waits_after == [(e.SUBJECT, "create", "pods", "Pod/{id}-driver")]
