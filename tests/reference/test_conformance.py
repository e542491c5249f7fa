"""The whole run, as `make run` does it."""

import json

import pytest
from command import killpoint

SUITES = {"owner-references", "garbage-collection", "placeholders", "recovery-order", "flavor-persistence"}


@pytest.mark.schedulers
@pytest.mark.parametrize("number", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 11))])
def test_the_reference_passes_every_suite(tmp_path, number):
    outcome = killpoint(tmp_path, "run", "--strict")
    assert outcome.status == 0
    assert {"kubernetes", "volcano", "yunikorn", "kueue"} <= set(outcome.report["environment"]["components"])
    reference = outcome.reference()
    assert {trial["verdict"] for trial in reference} == {"pass"}
    assert {trial["suite"] for trial in reference} == SUITES
    assert {trial["scheduler"] for trial in reference} == {"default", "volcano", "yunikorn", "kueue"}
    assert all(trial["examined"][trial["suite"]] for trial in reference if not trial["faults"])

    # What YuniKorn does on its own is a result, and does not fail the run.
    def alone(scenario):
        return {
            (t["verdict"], bool(t["known"])) for t in outcome.trials(subject="yunikorn", scenario=scenario)
        }

    assert alone("bare-driver-deleted") == alone("many-spaced") == {("pass", False)}
    assert alone("bare-driver-fails") == alone("recovered-twice") == {("fail", True)}
    assert ("fail", True) in alone("many-tied")  # each of its 60 gangs is lost more often than not
    assert "known failure" in outcome.stdout


@pytest.mark.slow
def test_merged_shards_equal_the_whole_run_and_a_missing_one_is_no_pass(tmp_path):
    """On another Kubernetes, which shows that --kubernetes picks it."""
    run = ("run", "garbage-collection", "--only", "submit-default", "--kubernetes", "1.33")
    whole = killpoint(tmp_path, *run).report
    assert whole["environment"]["components"]["kubernetes"] == "1.33.4"
    parts = []
    for index, status in ((1, 3), (2, 0)):
        assert killpoint(tmp_path, *run, "--shard", f"{index}/2", "--out", f"shards/{index}").status == 0
        parts += json.loads((tmp_path / f"shards/{index}/report.json").read_text())["trials"]
        assert killpoint(tmp_path, "report", "shards", "--out", "merged").status == status
    assert [(t["id"], t["verdict"]) for t in parts] == [(t["id"], t["verdict"]) for t in whole["trials"]]
