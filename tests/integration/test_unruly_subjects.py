"""A subject's bad manners cost neither the verdict nor the harness's memory."""

import psutil
import pytest
from python_subjects import failures, program

from killpoint.base import limits

ONE_KILL = {"faults": "kill-after@1", "checks": "garbage-collection"}


def test_standard_input_is_empty_and_output_need_not_be_utf_8(sweep, history_of):
    source = r"""
    say("read", repr(sys.stdin.read()))
    os.write(1, b"\xff\xfe\x00 broken\n")
    api.create(pod("driver"))
    """
    trials = sweep(program(source), **ONE_KILL)
    assert failures(trials) == {}
    assert history_of(trials["clean"]).output == "read ''\n\ufffd\ufffd\x00 broken\n"


@pytest.mark.long
def test_only_the_end_of_two_gigabytes_of_output_is_kept(sweep, history_of):
    source = """
    api.create(pod("driver"))
    for _ in range(2048):
        sys.stdout.buffer.write(b"a line.\\n" * 2**17)
    say("the end")
    """
    sweep(program('api.create(pod("driver"))'), **ONE_KILL)  # what the cluster itself costs
    before = psutil.Process().memory_info().rss
    trials = sweep(program(source), timeout=300, **ONE_KILL)
    assert failures(trials) == {}
    output = history_of(trials["clean"]).output
    assert output.endswith("the end\n")
    assert len(output) < 40_000
    assert psutil.Process().memory_info().rss - before < 100 * 2**20


def test_a_subject_that_writes_for_ever_meets_the_limit(sweep, monkeypatch):
    monkeypatch.setattr(limits, "WRITES", 20)
    source = """
    root = api.create(pod("driver"))
    while True:
        api.merge(root, {"metadata": {"labels": {"at": str(time.time_ns())}}})
    """
    [trial] = sweep(program(source)).values()
    assert trial.verdict == "inconclusive"
    assert trial.reason == "script made more than 20 writes, the limit for a trial"
