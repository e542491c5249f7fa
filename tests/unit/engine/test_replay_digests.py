"""A stored baseline is compared by this run's digests."""

from killpoint.engine.replay_digests import renewed
from killpoint.model import contents
from killpoint.model.baseline import Baseline, Contents, EndState

OLD, OTHER_OLD, NEW, OTHER_NEW = (f"hidden:{digit * 16}" for digit in "0123")


def baseline(same=(), varying=(), **fields):
    made = {"Task/pi": Contents(same=dict(same), varying=list(varying))}
    return Baseline(ends={"settled": EndState(made=[], contents=made, **fields)}, changed=made)


def differing(learnt, found):
    wanted = learnt.ends["settled"].contents["Task/pi"]
    return [path for path, *_ in contents.differences(wanted, found, found)]


def test_withheld_values_and_keys_are_this_runs_and_the_rest_stays_as_stored():
    stored = baseline({"spec.image": OLD, f"spec.groups[{OLD}].replicas": "2", "spec.replicas": "1"})
    new = {"spec.image": NEW, f"spec.groups[{NEW}].replicas": "2", "spec.replicas": "5"}
    learnt = renewed(stored, baseline(new))
    assert differing(learnt, new) == ["spec.replicas"]
    wrong = new | {"spec.replicas": "1", "spec.image": OTHER_NEW, f"spec.groups[{NEW}].replicas": "3"}
    assert differing(learnt, wrong) == ["spec.image", f"spec.groups[{NEW}].replicas"]
    assert contents.is_expected(learnt.changed["Task/pi"], f"spec.groups[{NEW}].replicas")


def test_a_value_that_varied_under_a_withheld_key_may_still_vary():
    learnt = renewed(baseline({f"spec.groups[{OLD}].id": None}), baseline({f"spec.groups[{NEW}].id": NEW}))
    assert differing(learnt, {f"spec.groups[{NEW}].id": OTHER_NEW}) == []
    assert differing(learnt, {}) == [f"spec.groups[{NEW}].id"]


def test_a_random_key_is_not_taken_for_the_fixed_one_beside_it():
    stored = baseline({f"spec.groups[{OLD}].name": OLD}, [f"spec.groups[{OTHER_OLD}].name"])
    new = {f"spec.groups[{name}].name": name for name in (NEW, OTHER_NEW)}
    trial = {f"spec.groups[{name}].name": name for name in (NEW, f"hidden:{'4' * 16}")}
    assert differing(renewed(stored, baseline(new)), trial) == []


def test_a_withheld_state_of_the_root_is_this_runs():
    stored = baseline(reports={"state": OLD, "phase": "Up"}, endings=[([], {"state": OLD, "phase": "Up"})])
    end = renewed(stored, baseline(reports={"state": NEW, "phase": "Down"})).ends["settled"]
    assert (end.reports, end.endings) == ({"state": NEW, "phase": "Up"}, [([], {"phase": "Up"})])
