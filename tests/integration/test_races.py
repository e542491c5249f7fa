"""What a race in an operator decides is no effect of a fault."""

import pytest
from python_subjects import OPERATOR, failures, program

pytestmark = pytest.mark.long

# Step 3 follows the deletion. Each trial takes a number, and in the chosen ones the race goes the other way.
SOURCE = """
from pathlib import Path
(own := Path(FOLDER, "trials", api.config.namespace)).parent.mkdir(exist_ok=True)
number = 1
while not own.is_symlink():
    try:
        Path(FOLDER, str(number)).mkdir()
        own.symlink_to(str(number))
    except FileExistsError:
        number += 1
winner = "b" if int(os.readlink(own)) in CHOSEN else "a"
for _ in api.changes("Application"):
    for root in api.items("Application"):
        api.ensure(owned_by(root, config("result") | {"data": {"winner": winner}}))
        api.ensure(config("record"))
    if not api.items("Application") and api.get("ConfigMap", "record"):
        api.delete(api.get("ConfigMap", "record"))
"""


@pytest.mark.parametrize(
    ("step", "chosen", "failed"),
    [(3, {4}, {}), (1, {4, 15}, {}), (1, {4}, {"restart-1": {("progress", "other-contents")}})],
    ids=["before the fault", "in a late clean run too", "only after the fault"],
)
def test_a_field_that_a_race_decides_is_not_compared(sweep, tmp_path, step, chosen, failed):
    source = SOURCE.replace("FOLDER", repr(str(tmp_path))).replace("CHOSEN", repr(chosen))
    trials = sweep(program(source), faults=f"restart@{step}", checks="progress", **OPERATOR)
    assert (failures(trials), len(trials)) == (failed, 2)
