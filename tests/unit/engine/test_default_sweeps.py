from pathlib import Path

import pytest
from histories import OPERATOR, clean_runs

from killpoint import faults
from killpoint.engine import controls, default_sweeps, plan
from killpoint.model import events as e
from killpoint.model.job import Job

ENDINGS = ["completes*", "fails*"]


def scenarios(**keys):
    """A star marks those that have faults."""
    job = Job(subject="subject", command=["subject"], folder=Path(), **keys)
    return [s.scenario.name + "*" * bool(s.faults) for s in default_sweeps.sweeps(job, name_job=False)]


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ({}, ["lifecycle*"]),
        ({"delete": "namespace", "rerun": True}, ["rerun-namespace*"]),
        (OPERATOR, ["lifecycle*", *ENDINGS, "tidied", "foreground", "namespace"]),
        (OPERATOR | {"delete": "foreground"}, ["foreground*", *ENDINGS, "tidied", "lifecycle", "namespace"]),
        (OPERATOR | {"cleanup": "remove"}, ["lifecycle*", *ENDINGS, "tidied"]),
        (OPERATOR | {"checks": "progress"}, ["lifecycle*", *ENDINGS]),
        (OPERATOR | {"faults": "kill-after@2"}, ["lifecycle*"]),
        (OPERATOR | {"faults": "kill-after@create:Pod"}, ["lifecycle*", *ENDINGS]),
        (
            OPERATOR | {"faults": "all", "checks": "progress"},
            ["lifecycle*", *ENDINGS, "suspended*", "resized*"],
        ),
        (OPERATOR | {"faults": "all", "checks": "progress", "update": "u.yaml"}, ["lifecycle*", *ENDINGS]),
    ],
)
def test_a_jobs_scenarios(keys, wanted):
    assert scenarios(**keys) == wanted


def three_writes(t, *, took=0.001, pause=0):
    driver = t.create("Pod", "driver", root=True)
    t.create("ConfigMap", "settings", owner=driver)
    t.wait(pause)
    t.create("Secret", "keys", owner=driver)
    for request in t.history.of(e.Request):
        request.answered_at = request.at + took
    t.exit(0)
    t.end()


@pytest.mark.parametrize(
    ("how", "job", "shared"),
    [
        ({}, {}, [(1, 2), (2, 3)]),
        ({"pause": 10}, {}, [(1, 2)]),
        ({"took": 1}, {}, []),  # its writes overlap
        ({}, {"cleanup": "remove"}, []),
        ({}, OPERATOR, []),
    ],
)
def test_a_kill_after_one_write_is_a_kill_before_the_next(how, job, shared):
    chains = faults.parse([f"kill-{when}@{step}" for when in ("before", "after") for step in (1, 2, 3)])
    same = plan.same_kills(chains, clean_runs(lambda t: three_writes(t, **how), **job))
    assert [(after.step, before.step) for (after,), (before,) in same.items()] == shared


@pytest.mark.parametrize(
    ("spec", "wanted"),
    [
        ("delete=driver@2+kill-after@2", ["delete=driver@2"]),
        ("reject=500@2+remove-label=a@2", ["remove-label=a@2", "remove-label=a@1+kill-before@1"]),
        ("delete=driver@2", []),
        ("delete=root@2+kill-after@2", []),
        ("remove-label=a@2+evict@2", []),
    ],
)
def test_a_trials_controls(spec, wanted):
    [blank, *_] = clean_runs(three_writes, **OPERATOR)
    blank.plan = blank.steps()
    assert controls.chains(faults.parse([spec])[0], blank) == faults.parse(wanted)
