"""The writes of a history, as a sweep numbers and names them."""

import pytest
from histories import Recording

from killpoint.model import events as e
from killpoint.model.steps import Step


@pytest.mark.parametrize(
    ("wanted", "numbers"),
    [
        ("create", [1, 2]),
        ("create:Pod", [1, 2]),
        ("create:Pod/a", [1]),
        ("create:Pod/*-head-*", [2]),
        ("patch:Job", [3, 4, 5]),
        ("patch:Job/status", [3, 4]),
        ("patch:Job/status#2", [4]),
        ("delete", []),
    ],
)
def test_a_step_can_be_named_by_its_write(wanted, numbers):
    writes = [
        ("create", "pods", "Pod/a", 1),
        ("create", "pods", "Pod/a-head-*#2", 1),
        ("patch", "jobs/status", "Job/a", 1),
        ("patch", "jobs/status", "Job/a", 2),
        ("patch", "jobs", "Job/a", 1),
    ]
    steps = [
        Step(number=number, verb=verb, resource=resource, alias=alias, occurrence=occurrence)
        for number, (verb, resource, alias, occurrence) in enumerate(writes, 1)
    ]
    assert [step.number for step in steps if step.matches(wanted)] == numbers


@pytest.mark.parametrize(
    ("resource", "alias", "shown"),
    [
        ("pods/status", "Pod/{id}-exec-*", "patch Pod …-exec-… status"),
        ("roles", "Role/team%231", "patch Role team#1"),
    ],
)
def test_a_step_is_shown_with_no_trial_in_it(resource, alias, shown):
    assert str(Step(number=1, verb="patch", resource=resource, alias=alias)) == shown


def test_only_the_subjects_stored_writes_are_steps():
    t = Recording()
    pod = t.create("Pod", "a")
    t.write("create", pod, code=409)
    t.write("patch", pod, code=None, refused=500)
    t.write("patch", pod, refused=0)  # only the reply is lost
    t.record(e.Request(verb="get", resource="pods", code=200))
    t.delete(pod, actor=e.CLEANUP)
    assert [(step.number, step.verb) for step in t.history.steps()] == [(1, "create"), (2, "patch")]


def test_a_write_is_counted_within_its_phase():
    t = Recording()
    pod = t.create("Pod", "a")
    t.patch(pod, data={"n": 1})
    t.patch(pod, data={"n": 2})
    t.mark(e.SETTLED)
    t.patch(pod, data={"n": 3})
    t.mark(e.END)
    found = [(step.phase, step.stage, step.occurrence) for step in t.history.steps()[1:]]
    assert found == [("settled", 0, 1), ("settled", 0, 2), ("end", 1, 1)]


def test_only_the_first_owner_of_an_ownerless_object_is_an_adoption():
    t = Recording()
    early, root = t.create("Secret", "early"), t.create("Pod", "root")
    late = t.create("Secret", "late", owner=root)
    t.adopt(early, root)
    t.adopt(early, late)
    assert [step.number for step in t.history.steps() if step.adopts] == [4]
    assert [step.number for step in t.history.steps() if step.creates] == [1, 2, 3]
