import pytest

from killpoint import faults
from killpoint.errors import UsageError
from killpoint.subject import words


def parsed(text):
    return [[(fault.spec, fault.step) for fault in chain] for chain in faults.parse(words(text))]


def test_commas_make_trials_and_plus_makes_a_chain():
    assert parsed("kill-before, reject = 500:2.5 @3 + restart,kill-before") == [
        [("kill-before", None)],
        [("reject=500:2.5", 3), ("restart", None)],
    ]


def test_all_includes_the_default_once():
    specs = [spec for [(spec, _)] in parsed("kill-after,all")]
    assert specs == ["kill-after", "kill-before", "reject=403", "reject=500", "lost-reply"]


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
        ("+", "unknown fault"),
    ],
)
def test_a_bad_spec_says_what_is_wrong(spec, message):
    with pytest.raises(UsageError, match=message):
        parsed(spec)
