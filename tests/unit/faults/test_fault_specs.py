import pytest

from killpoint import faults
from killpoint.base.errors import UsageError
from killpoint.model.job import words
from killpoint.model.steps import Step


def parsed(text):
    return [[(fault.spec, fault.step) for fault in chain] for chain in faults.parse(words(text))]


def test_commas_make_trials_and_plus_makes_a_chain():
    assert parsed("kill-before, reject = 500:2.5 @3 + restart,kill-before") == [
        [("kill-before", None)],
        [("reject=500:2.5", 3), ("restart", None)],
    ]


def test_all_includes_the_default_once():
    specs = [spec for [(spec, _)] in parsed("kill-after,all")]
    assert specs[:5] == ["kill-after", "kill-before", "reject=403", "reject=500", "lost-reply"]
    assert len(specs) == len(set(specs))
    # Only those that need the user's own value, or repeat another, are left out.
    left_out = set(faults.KINDS) - {spec.partition("=")[0] for spec in specs}
    assert left_out == {"edit", "fail-pod", "reorder", "restart"}


@pytest.mark.parametrize(
    ("wanted", "numbers"),
    [
        ("create", [1, 2]),
        ("create:Pod", [1, 2]),
        ("create:Pod/*-head-*", [2]),
        ("patch:Job", [3, 4, 5]),
        ("patch:Job/status", [3, 4]),
        ("patch:Job/status#2", [4]),
        ("delete", []),
    ],
)
def test_a_step_can_be_named_by_its_write(wanted, numbers):
    writes = [("create", "pods", "Pod/a", 1), ("create", "pods", "Pod/a-head-*#2", 1)]
    writes += [
        ("patch", "jobs/status", "Job/a", 1),
        ("patch", "jobs/status", "Job/a", 2),
        ("patch", "jobs", "Job/a", 1),
    ]
    steps = [
        Step(number=number, verb=verb, resource=resource, alias=alias, occurrence=nth, nth=nth, phase="")
        for number, (verb, resource, alias, nth) in enumerate(writes, 1)
    ]
    [[fault]] = faults.parse([f"kill-after@{wanted}"])
    assert [step.number for step in steps if step.matches(fault.wanted)] == numbers


def test_a_json_value_may_hold_any_separator():
    edit = r'edit=root:{"a":"},+@1\"","b":{"c":"x=y@2"}}'
    assert parsed(f"{edit}@2+restart,{edit}") == [[(edit, 2), ("restart", None)], [(edit, None)]]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("kill-befor", "Did you mean 'kill-before'"),
        ("kill-after=1", "takes no value"),
        ("reject", "HTTP error status"),
        ("reject=200", "HTTP error status"),
        ("reject=500:0", "above 0"),
        ("reject=500:nan", "above 0"),
        ("reject=500@0", "number of a step"),
        ("remove-label=queue@x", "number of a step"),
        ("kill-after@", "number of a step"),
        ("kill-after@1@2", "number of a step"),
        ("reorder=reverse@1", "has no step"),
        ("all@2", "several faults"),
        ("all+restart", "several faults"),
        ("delete=drivr", "ROLE is one of"),
        ("edit=root", "Write edit=ROLE:JSON"),
        ("edit=root:[]", "merge patch"),
        ("restart-scheduler=default", "NAME is one of"),
        ("outage=0", "above 0"),
        ("kill-after@make:Pod", "such as create:Pod"),
        ("+", "unknown fault"),
    ],
)
def test_a_bad_spec_says_what_is_wrong(spec, message):
    with pytest.raises(UsageError, match=message):
        parsed(spec)
