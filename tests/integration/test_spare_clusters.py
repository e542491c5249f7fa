"""Which trials leave the run's cluster for a control plane of their own."""

import pytest
from command import KUBERNETES
from python_subjects import OPERATOR, program
from shell_subjects import COLLECTION, findings

from killpoint.clusters.site import Site
from killpoint.engine.run import Options, Run
from killpoint.model import events as e

SOURCE = """
say("cluster", api._request("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"])
for root in each_root():
    api.ensure(owned_by(root, pod("driver")))
    api.ensure(config("left") if os.environ["LEAKS"] else owned_by(root, config("left")))
"""


@pytest.fixture(scope="module")
def shared_run(tmp_path_factory):
    """In place of the other tests' run, which has no spare clusters."""
    run = Run(Options(out=tmp_path_factory.mktemp("run"), site=Site(kubernetes=KUBERNETES)))
    yield run
    run.close(complete=True)


def cluster_of(history):
    return next(each.text for each in history.of(e.Output) if each.text.startswith("cluster")).split()[1]


@pytest.mark.schedulers
@pytest.mark.parametrize(("leaks", "found"), [("yes", {(COLLECTION, "left", "no-owner")}), ("", set())])
def test_an_operators_other_trials_do_not_wait_for_a_scheduler_restart(
    sweep, history_of, tools, leaks, found
):
    trials = sweep(
        program(SOURCE),
        faults="restart-scheduler=volcano@2,kill-after@2",
        schedulers="volcano",
        checks=COLLECTION,
        env=tools | {"LEAKS": leaks},
        **OPERATOR,
    )
    restarted = trials["restart-scheduler-volcano-2"]
    assert findings(restarted) == found
    assert history_of(restarted).of(e.SchedulerRestarted)
    clean, killed = (cluster_of(history_of(trials[name])) for name in ("clean", "kill-after-2"))
    assert clean == killed != cluster_of(history_of(restarted))
