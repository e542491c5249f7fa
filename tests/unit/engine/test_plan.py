"""Which trials a sweep plays."""

import pytest
from histories import clean_runs, compared, played

from killpoint import faults
from killpoint.base.errors import UsageError
from killpoint.engine import baseline, plan
from killpoint.model import events as e
from killpoint.model.job import words


def clean(t):
    driver = t.create("Pod", "driver", root=True)
    if t.run == 1:
        t.create("Secret", "first-use")
    t.create("ConfigMap", "settings")
    t.mark(e.SETTLED)
    t.patch(driver, status={"phase": "Succeeded"})
    t.end()


def spelt(chains):
    return ["+".join(f"{f.spec}@{f.step}" if f.step else f.spec for f in chain) for chain in chains]


def trials(specs, where="everywhere"):
    runs = clean_runs(clean)
    steps, _ = baseline.steps(runs)
    return spelt(plan.trials(faults.parse(words(specs)), plan.places(runs[0], steps, where), len(steps)))


@pytest.mark.parametrize(
    ("specs", "planned"),
    [
        ("kill-after", "kill-after@1 kill-after@3 kill-after@4"),
        ("kill-after@create,restart@create", "kill-after@1 restart@1 kill-after@3 restart@3"),
        ("kill-after@3,kill-after@create:ConfigMap", "kill-after@3"),
        ("kill-after@create:Job", ""),
        ("delete=root", "delete=root@3 delete=root@4"),
        ("delete=root+restart@create", "delete=root@3+restart@3"),
        ("reject=500@1+restart@patch", "reject=500@1+restart@4"),
        ("reorder=reverse", "reorder=reverse"),
        ("reorder=reverse+restart@patch", "reorder=reverse+restart@4"),
    ],
)
def test_a_fault_goes_to_each_step_that_suits_it_and_does_not_vary(specs, planned):
    assert trials(specs) == planned.split()


def test_a_sweep_can_begin_after_the_start():
    assert trials("kill-after", "after-start") == ["kill-after@4"]
    assert trials("kill-after", "after-admission") == []


def test_a_step_that_does_not_exist_is_an_error():
    with pytest.raises(UsageError, match="kill-after@5: the clean run has only 4 steps"):
        trials("kill-after@5")


def test_an_edit_is_paired_with_a_refusal_before_it_and_an_eviction_after_it():
    chains = faults.parse(["remove-label=a", "reject=403", "evict", "kill-after", "remove-label=b@2"])
    assert spelt(plan.with_edits(chains)) == ["reject=503:2+remove-label=a", "remove-label=a+evict"]
    assert plan.with_edits(faults.parse(["remove-label=a", "kill-after"])) == []


def test_a_fault_reveals_new_writes_and_a_few_of_a_loop():
    def script(t):
        driver = t.create("Pod", "driver", root=True)
        t.create("Secret", "before-the-fault")
        t.kill(restart=True)
        t.delete(driver)
        driver = t.create("Pod", "driver", root=True)
        for count in range(10):
            t.patch(driver, data={"count": count})
        t.end()

    assert list(map(str, plan.revealed(compared(script, clean)))) == [
        "delete Pod driver",
        *["patch Pod driver"] * 3,
    ]
    assert plan.revealed(compared(clean, clean)) == {}


@pytest.mark.parametrize("steps", [0, 1, 8, 9, 100])
def test_the_trials_that_linger_are_few_and_have_each_fault_at_the_last_step(steps):
    kinds = ("kill-after", "kill-before", "lost-reply", "restart-scheduler")
    chains = faults.parse([f"{kind}@{step}" for step in range(1, steps + 1) for kind in kinds])
    chosen = spelt(plan.lingering(chains, 12))
    assert len(chosen) == len(set(chosen)) == min(12, 3 * steps)
    assert {each for each in chosen if each.endswith(f"@{steps}")} == {
        f"{k}@{steps}" for k in kinds[:3] if steps
    }


def lists_its_kind(t):
    t.create("ClusterRole", t.id)
    t.record(e.Request(verb="list", resource="clusterroles", kind="ClusterRole"))


@pytest.mark.parametrize(
    ("script", "shares"),
    [
        (lambda t: t.create("Pod", "fixed"), False),
        (lambda t: t.create("ClusterRole", f"a-{t.id}"), False),
        (lambda t: t.create("ClusterRole", "a-*"), False),
        (lambda t: t.create("ClusterRole", "fixed"), True),
        (lambda t: t.create("Pod", "fixed", metadata={"namespace": "other"}), True),
        (lambda t: t.appear("ClusterRole", "fixed", root=True), True),
        (lambda t: t.patch(t.given("Node", "node-1"), spec={"unschedulable": True}), True),
        (lists_its_kind, True),
    ],
)
def test_whether_two_trials_would_meet(script, shares):
    assert plan.shares_names(played(script)) == shares


def test_a_root_that_the_subject_has_just_deleted_cannot_be_deleted_again():
    def tidies(t):
        root = t.create("Pod", "driver", root=True)
        t.create("ConfigMap", "settings", owner=root)
        t.delete(root)
        t.end()

    runs = clean_runs(tidies)
    steps, _ = baseline.steps(runs)
    chains = faults.parse(["kill-before=delete-root", "kill-after=delete-root"])
    planned = spelt(plan.trials(chains, plan.places(runs[0], steps, "everywhere"), len(steps)))
    assert [each for each in planned if each.endswith("@3")] == ["kill-before=delete-root@3"]
    assert "kill-after=delete-root@2" in planned


def test_a_rewind_to_a_step_comes_at_the_last_one_that_does_not_vary():
    def races(t):
        root = t.create("Pod", "driver", root=True)
        t.record(e.Request(verb="list", resource="pods", code=200, allows_stale=True))
        t.create("ConfigMap", "settings", owner=root)
        if t.run == 1:
            t.patch(root, status={"phase": "Running"})
        t.end()

    runs = clean_runs(races, rerun=True)
    steps, _ = baseline.steps(runs)
    visited = plan.places(runs[0], steps, "everywhere")
    assert spelt(plan.trials(faults.parse(["rewind=1"]), visited, len(steps))) == ["rewind=1@2"]
