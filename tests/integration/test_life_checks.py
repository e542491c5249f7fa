"""honest-outcome, progress, exactly-once, quota and finalizers, each on the defects that it is there for."""

import pytest
from python_subjects import OPERATOR, failures, program, reference, variant

long, schedulers = pytest.mark.long, pytest.mark.schedulers


def case(mark, job, defect, faults, check, cause, *where):
    return pytest.param(job, defect, faults, (check, cause), set(where), marks=mark, id=f"{defect}-{job}")


@pytest.mark.parametrize(
    ("job", "defect", "faults", "finding", "where"),
    [
        case(
            *(long, "submit-default", "lost-reply-taken-for-failure", "lost-reply"),
            *("honest-outcome", "false-failure", "lost-reply-1"),
        ),
        case(
            *(long, "operator-default", "own-object-in-the-way", "kill-before@2,kill-after@2"),
            *("progress", "left-gated", "kill-after-2"),
        ),
        case(
            *(long, "operator-default", "driver-submitted-again", "kill-after@1,kill-before@6"),
            *("exactly-once", "ran-twice", "kill-before-6"),
        ),
        case(
            *(schedulers, "operator-kueue", "quota-kept-after-finish", "kill-after@1"),
            *("quota", "kept-after-end", "completes.clean", "fails.clean"),
        ),
        case(
            *(schedulers, "operator-kueue", "failed-read-taken-for-absence", "fail-read@1,fail-read@7"),
            *("quota", "uncounted", "fail-read-7"),
        ),
        case(
            *(schedulers, "operator-yunikorn", "placeholders-until-timeout", "kill-after@1"),
            *("quota", "kept-after-end", "completes.clean", "fails.clean"),
        ),
        case(
            *(schedulers, "operator-kueue", "finalizer-stuck", "kill-before@8,kill-after@8"),
            *("finalizers", "finalizer-stuck", "kill-after-8"),
        ),
        case(
            *(schedulers, "operator-kueue", "finalizers-overwritten", "add-finalizer@4,kill-after@4"),
            *("finalizers", "finalizer-lost", "add-finalizer-4"),
        ),
    ],
)
def test_a_defect_fails_its_check_and_only_there(sweep, job, defect, faults, finding, where):
    command, keys = reference(job, defect, faults=faults)
    found = failures(sweep(command, **keys))
    assert {name for name, causes in found.items() if finding in causes} == set(found) == where


def test_a_client_that_swallows_an_error_reports_a_false_success(sweep):
    source = """
    root = api.create(pod("driver"))
    try:
        api.create(owned_by(root, config("settings")))
    except ApiError:
        pass
    """
    trials = sweep(program(source), faults="reject=500,kill-before@2,lost-reply@2")
    assert failures(trials) == {"reject-500-2": {("honest-outcome", "false-success")}}
    assert "honest-outcome" not in trials["kill-before-2"].examined


def test_a_rerun_under_a_new_name_is_a_surplus(sweep):
    source = 'api.create(pod(f"job-{time.time_ns()}"))'
    trials = sweep(program(source), faults="kill-before,kill-after", rerun=True)
    assert failures(trials) == {"kill-after-1": {("exactly-once", "surplus")}}


@long
def test_a_pod_that_is_made_late_for_a_replaced_root_is_no_second_run(sweep, history_of):
    source = """
    for root in each_root():
        if not api.get("Pod", name := "driver-" + root["metadata"]["uid"][:8] + "a1"):
            api.create(owned_by(root, config("settings-" + name)))
            api.create(owned_by(root, pod(name, nodeName="node-1")))
    """
    trials = sweep(program(source), faults="recreate@1", checks="exactly-once", **OPERATOR)
    assert failures(trials) == {}
    assert sum(write.kind == "Pod" for write in history_of(trials["recreate-1"]).writes()) == 2


@long
def test_a_fault_after_a_write_fires_although_the_fault_before_it_took_the_object(sweep, history_of):
    source = """
    for root in each_root():
        if not api.get("Pod", "driver"):
            api.patch(root, {"status": {"phase": "Queued"}}, "status")
            api.create(owned_by(root, pod("driver")))
    """
    trials = sweep(program(source), faults="delete=root@1+kill-after@1", **OPERATOR)
    assert failures(trials) == {}
    history = history_of(trials["delete-root-1+kill-after-1"])
    assert [request.code for request in history.requests if request.alias] == [404]


@long
def test_a_stale_cache_makes_a_surplus_pod_that_the_end_state_does_not_show(sweep):
    source = """
    cache = []
    def follow():
        own = Api(api.config)
        for _ in own.changes("Pod"):
            cache[:] = own.items("Pod")
    threading.Thread(target=follow, daemon=True).start()
    for root in each_root():
        while True:
            time.sleep(1)
            if not api.items("Application"):
                break
            if not cache:
                api.create(owned_by(root, pod(f"worker-{time.time_ns()}")))
            for surplus in cache[1:]:
                api.delete(surplus)
    """
    trials = sweep(program(source), faults="hold-watch", settle=3, **OPERATOR)
    assert failures(trials) == {"hold-watch-1": {("exactly-once", "surplus")}}


@long
@pytest.mark.parametrize(("phase", "cause"), [("Failed", "false-failure"), ("Succeeded", "false-success")])
def test_an_operator_reports_in_its_roots_status(sweep, phase, cause):
    source = f"""
    for root in each_root():
        phase = "{phase}" if api.get("Pod", "driver") and "status" not in root else "Running"
        api.ensure(owned_by(root, pod("driver")))
        if "status" not in root:
            api.merge(root, {{"status": {{"phase": phase}}}}, "status")
    """
    keys = {"faults": "kill-after@1", "roles": {"driver": "role=driver"}}
    assert failures(sweep(program(source), **keys, **OPERATOR)) == {
        "kill-after-1": {("honest-outcome", cause), ("progress", "other-status")}
    }


@long
@pytest.mark.parametrize(("first", "found"), [("Failed", False), ("Queued", True)])
def test_a_refusal_may_be_final_though_the_failure_gives_way_to_another_word(sweep, first, found):
    source = f"""
    for root in each_root():
        try:
            "status" in root or api.ensure(owned_by(root, pod("driver")))
        except ApiError:
            for phase in ("{first}", "Stopping"):
                api.merge(root, {{"status": {{"phase": phase}}}}, "status")
    """
    trials = sweep(program(source), faults="reject=403@1", checks="progress,garbage-collection", **OPERATOR)
    assert failures(trials) == ({"reject-403-1": {("progress", "never-made")}} if found else {})


@long
@pytest.mark.parametrize("mended", [True, False])
def test_a_status_that_falls_back_has_its_time_to_be_mended(sweep, mended):
    source = f"""
    def report(root, phase, pause=0):
        api.merge(root, {{"status": {{"phase": phase}}}}, "status")
        time.sleep(pause)
    for root in each_root():
        if "status" not in root:
            is_restart = api.get("Pod", "driver")
            api.ensure(owned_by(root, pod("driver")))
            report(root, "Running", 0.4)
            if is_restart:
                report(root, "Queued", 2.5)
                {mended} and report(root, "Running")
    """
    trials = sweep(program(source), faults="kill-after@1", checks="progress", settle=4, **OPERATOR)
    assert failures(trials) == ({} if mended else {"kill-after-1": {("progress", "other-status")}})


@long
def test_the_time_to_settle_runs_from_the_fault(sweep):
    source = """
    for root in each_root():
        while api.items("Application") and not api.get("Pod", "driver"):
            time.sleep(5)
            try:
                api.create(owned_by(root, pod("driver")))
            except ApiError:
                pass
    """
    trials = sweep(program(source), faults="reject=500@1", checks="progress", settle=6, **OPERATOR)
    assert failures(trials) == {}
    assert set(trials) == {"clean", "reject-500-1"}


@schedulers
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            "def set_phase(self, root, new, *more, **record):\n"
            "    if new != 'Stopping':\n"
            "        super().set_phase(root, new, *more, **record)",
            "kept-after-eviction",
        ),
        (
            "def workload(self, root):\n"
            "    if workload := super().workload(root):\n"
            "        kueue.give_back(self.api, workload)\n"
            "    return super().workload(root)",
            "uncounted",
        ),
    ],
    ids=["ignored", "too-early"],
)
def test_an_eviction(sweep, body, cause):
    # The last step makes the executor, and so the driver is running.
    _, keys = reference("operator-kueue-executors", faults="evict@6", checks="quota", roles={})
    assert failures(sweep(variant(body), **keys)) == {"evict-6": {("quota", cause)}}


@schedulers
@pytest.mark.parametrize("releases", [True, False])
def test_a_root_that_is_made_again_after_the_end_has_not_ended(sweep, releases):
    source = f"""
    import contextlib
    spec = dict(queue=api.namespace, minMember=1, minResources=dict(cpu="1"))
    next_start = 0
    while not time.sleep(0.2):
        for root in api.items("Application"):
            if "done" in root["metadata"].get("labels", ()):
                continue
            group = owned_by(root, manifest("PodGroup", dict(name="group"), spec=spec))
            group = api.get("PodGroup", "group") or api.create(group)
            if time.time() > next_start:
                driver = api.get("Pod", "driver") or api.create(owned_by(root, pod("driver")))
                if driver["status"]["phase"] in ("Succeeded", "Failed"):
                    next_start = time.time() + 60
                    {releases} and api.delete(group)
                    with contextlib.suppress(ApiError):
                        api.merge(root, dict(metadata=dict(labels=dict(done="yes"))))
    """
    keys = {"schedulers": "volcano", "checks": "quota", "roles": {"driver": "role=driver"}, "settle": 3}
    trials = sweep(program(source), faults="recreate@patch:Application", whole_life=True, **keys, **OPERATOR)
    assert any(name.startswith("completes.recreate") for name in trials)
    kept = {name: {("quota", "kept-after-end")} for name in ("completes.clean", "fails.clean")}
    assert failures(trials) == ({} if releases else kept)


@schedulers
def test_a_pod_whose_pod_group_is_gone_runs_uncounted(sweep):
    source = """
    driver = pod("driver", schedulerName="volcano")
    driver["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": "group"}
    root = api.create(driver)
    spec = {"queue": api.namespace, "minMember": 1}
    group = api.create(owned_by(root, manifest("PodGroup", {"name": "group"}, spec=spec)))
    next(_ for _ in api.changes("Pod") if api.get("Pod", "driver")["spec"].get("nodeName"))
    api.delete(group)
    """
    trials = sweep(program(source), faults="kill-before@3", schedulers="volcano", checks="quota", settle=3)
    assert failures(trials) == {"clean": {("quota", "uncounted")}}


@schedulers
def test_an_executor_that_goes_round_yunikorn_runs_uncounted(sweep):
    source = """
    driver = pod("driver", schedulerName="yunikorn")
    driver["metadata"]["labels"]["yunikorn.apache.org/app-id"] = api.namespace
    api.create(owned_by(api.create(driver), pod("executor")))
    next(_ for _ in api.changes("Pod") if api.get("Pod", "executor")["spec"].get("nodeName"))
    """
    keys = {"schedulers": "yunikorn", "checks": "quota", "roles": {"executors": "role=executor"}}
    trials = sweep(program(source), faults="kill-before@2", **keys)
    assert failures(trials) == {"clean": {("quota", "uncounted")}}
