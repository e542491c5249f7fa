"""A long list and a large gang cost the harness neither its memory nor its verdict."""

import pytest
from command import killpoint
from python_subjects import failures, program

from killpoint.kube import objects


@pytest.mark.long
def test_a_list_of_100_mb_is_streamed(sweep, history_of, cluster, namespace, tmp_path):
    for number in range(100):
        metadata = {"name": f"large-{number}", "namespace": namespace}
        cluster.api.create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "x" * 2**20}}
        )
    source = f"""
    import psutil
    api.create(pod("driver"))
    harness, length, sizes = psutil.Process().parent(), 0, []
    sizes.append(harness.memory_info().rss)
    response = api._send(api._connection, "GET", "/api/v1/namespaces/{namespace}/configmaps")
    while chunk := response.read(2**20):
        length += len(chunk)
        sizes.append(harness.memory_info().rss)
        time.sleep(0.01)  # a reader that is slower than the server
    say(length, max(sizes) - sizes[0])
    """
    try:
        trials = sweep(program(source), faults="kill-before", checks="garbage-collection")
    finally:
        cluster.api.request("DELETE", f"/api/v1/namespaces/{namespace}/configmaps")
    assert failures(trials) == {}
    length, growth = map(int, history_of(trials["clean"]).output.split())
    assert length > 100 * 2**20
    assert growth < 20 * 2**20


@pytest.mark.slow
def test_a_gang_of_1000_pods(sweep, history_of):
    command = ["killpoint-reference", "submit", "--name", "pi", "--gang", "--watch", "--executors", "999"]
    trials = sweep(command, faults="kill-after@500", timeout=300)
    assert failures(trials) == {}
    assert (
        sum(objects.is_pod(life[0].object) for life in history_of(trials["clean"]).lives().values()) == 1000
    )


@pytest.mark.slow
@pytest.mark.schedulers
def test_a_gang_of_1000_is_not_ended_while_yunikorn_makes_it(tmp_path):
    options = ("--with", "yunikorn", "--quota", "cpu=128,memory=128Gi", "--timeout", 300)
    submit = ("submit", "--name", "pi", "--scheduler", "yunikorn", "--queue", "{queue}")
    submit += ("--gang", "--watch", "--executors", 999)
    outcome = killpoint(
        tmp_path, "sweep", *options, "--faults", "kill-after@1", "--", "killpoint-reference", *submit
    )
    assert outcome.status == 0
    assert outcome.faults(verdict="pass") == {"clean", "kill-after@1"}
