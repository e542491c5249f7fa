"""A user's configuration reaches Volcano and YuniKorn, and changes what they do."""

import json

import pytest
from command import until

from killpoint.clusters.site import Site
from killpoint.engine.run import Options, Run

pytestmark = pytest.mark.schedulers

CONFIGS = {
    # Without `proportion`, a queue's capability means nothing.
    "volcano": {"actions": "enqueue, allocate", "tiers": [{"plugins": [{"name": "gang"}]}]},
    "yunikorn": {
        "partitions": [
            {
                "name": "default",
                "placementrules": [{"name": "fixed", "value": "root.tiny"}],
                "queues": [
                    {
                        "name": "root",
                        "submitacl": "*",
                        "queues": [{"name": "tiny", "resources": {"max": {"vcore": "1"}}}],
                    }
                ],
            }
        ]
    },
}


@pytest.fixture(scope="module")
def testbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("config")
    for name, config in CONFIGS.items():
        (folder / name).write_text(json.dumps(config))
    run = Run(Options(out=folder / "run", site=Site(scheduler_config={n: folder / n for n in CONFIGS})))
    yield run.testbed
    run.close(complete=True)


def queue(testbed, name):
    testbed.cluster.create_namespace(f"own-{name}")
    (scheduler := testbed.scheduler(name)).create_queue(f"own-{name}", "small")
    return scheduler, scheduler.probe(f"own-{name}")


def test_volcano(testbed):
    volcano, group = queue(testbed, "volcano")
    group["spec"]["minResources"]["cpu"] = "64"  # twice the queue's
    testbed.cluster.api.create(group)
    assert until(lambda: volcano.admitted(testbed.cluster.api.get(group)))


def test_yunikorn(testbed):
    (yunikorn, pod), api = queue(testbed, "yunikorn"), testbed.cluster.api

    def asking(cores):
        pod["metadata"]["name"] = f"cores-{cores}"
        pod["spec"]["containers"][0]["resources"]["requests"] = {"cpu": cores}
        return api.create(pod)

    large, small = asking("2"), asking("1")
    until(lambda: yunikorn.admitted(api.get(small)))
    assert not yunikorn.admitted(api.get(large))
