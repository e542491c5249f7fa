"""The reference in the rest of a job's life: it passes, and each defect of that kind is found."""

import pytest
from command import FIXTURES
from python_subjects import failures, reference

pytestmark = pytest.mark.long

FILES = FIXTURES / "reference"
WITH_FINALIZER = {"apply": FILES / "application-priority.yaml"}
CLUSTER = {"apply": FILES / "cluster-default.yaml"}
RESIZE = CLUSTER | {"update": [FILES / "cluster-larger.yaml"], "faults": "kill-after@patch"}
FEW = {"faults": "already-exists+conflict"}  # no step suits both, so only the trials with no fault are played
DRIVER = {"roles": {"driver": "reference.killpoint.dev/role=driver"}}
STATUS = "@patch:Application/status"


def swept(sweep, defect, keys):
    command, fields = reference("operator-default", defect, **{"roles": {}, "settle": 1} | keys)
    return {name: trial for name, trial in sweep(command, **fields).items() if trial.verdict != "skipped"}


def test_the_reference_is_taken_through_its_whole_life_with_no_role(sweep):
    trials = swept(sweep, None, WITH_FINALIZER | {"faults": "tidy"})
    assert failures(trials) == {}
    assert {name for name in trials if name.endswith("clean")} == {
        "clean",
        *(f"{scenario}.clean" for scenario in ("completes", "fails", "tidied", "foreground", "namespace")),
    }
    assert any(name.startswith("completes.tidy-") for name in trials)


@pytest.mark.parametrize(
    "keys",
    [
        RESIZE,
        WITH_FINALIZER | DRIVER | {"faults": f"delete=driver{STATUS}+kill-after{STATUS}"},
        WITH_FINALIZER | {"faults": "rewind@patch:Pod,recreate@patch:Pod+rewind@patch:Application"},
        WITH_FINALIZER | {"faults": "kill-after@delete", "delete": "foreground,namespace"},
    ],
    ids=["update", "loss", "rewind", "deletions"],
)
def test_the_reference_passes(sweep, keys):
    trials = swept(sweep, None, keys)
    assert failures(trials) == {}
    assert any(trial.faults for trial in trials.values())


@pytest.mark.parametrize(
    ("defect", "keys", "finding", "where"),
    [
        ("size-recorded-first", RESIZE, ("progress", "other-contents"), "kill-after-"),
        (
            "made-again-while-deleted",
            WITH_FINALIZER | {"faults": "kill-after@1", "delete": "foreground"},
            ("exactly-once", "ran-during-deletion"),
            "foreground.",
        ),
        (
            "finalizer-needs-new-object",
            WITH_FINALIZER | FEW,
            ("finalizers", "finalizer-stuck"),
            "namespace.clean",
        ),
        (
            "run-again-once-tidied",
            WITH_FINALIZER | FEW,
            ("exactly-once", "ran-after-end"),
            "tidied.clean",
        ),
        (
            "loss-missed-while-down",
            WITH_FINALIZER | DRIVER | {"faults": f"delete=driver{STATUS}+kill-after{STATUS}"},
            ("progress", "other-status"),
            "delete-driver-",
        ),
        (
            "stale-view-trusted",
            WITH_FINALIZER | {"faults": "rewind=after@patch:Pod"},
            ("progress", "never-made"),
            "rewind-after-",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "-" in value[:-1] else "",
)
def test_a_defect_is_found_and_only_there(sweep, defect, keys, finding, where):
    found = failures(swept(sweep, defect, keys))
    assert found
    assert all(name.startswith(where) and finding in causes for name, causes in found.items()), found
