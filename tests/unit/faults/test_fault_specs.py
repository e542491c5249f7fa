import pytest
from typer.testing import CliRunner

from killpoint import faults
from killpoint.base.errors import UsageError
from killpoint.cli import app
from killpoint.model.job import words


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
    assert left_out == {kind for kind, fault in faults.KINDS.items() if not fault.in_all}
    assert left_out >= {"edit", "fail-pod", "reorder", "restart"}


def test_a_step_is_a_number_or_a_write():
    [[numbered], [named]] = faults.parse(["kill-after@2", "kill-after@patch:Job/status#2"])
    assert (numbered.step, numbered.wanted) == (2, "")
    assert (named.step, named.wanted) == (None, "patch:Job/status#2")


def test_a_spec_in_a_history_is_parsed_as_the_same_fault():
    further = 'edit=root:{"a":1},fail-pod=driver,reorder=shuffle,restart,reject=500:2.5,remove-label=a/b'
    chains = faults.parse(["all", *words(further)])
    for chain in chains:
        assert faults.parse([chain[0].spec]) == [chain]


def test_the_options_help_names_every_fault():
    shown = CliRunner().invoke(app, ["sweep", "--help"], env={"COLUMNS": "1000"}).output
    shown = "".join(shown.split())  # a line can break at a hyphen
    assert [
        kind
        for kind, fault in faults.KINDS.items()
        if kind in faults.BUILT_IN and kind + fault.usage not in shown
    ] == []


@pytest.mark.parametrize("kind", faults.BUILT_IN)
def test_every_fault_describes_itself(kind):
    # A dataclass with no docstring gets its signature as one.
    assert not faults.KINDS[kind].__doc__.startswith(faults.KINDS[kind].__name__ + "(")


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
