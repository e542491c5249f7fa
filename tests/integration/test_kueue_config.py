"""Each integration that Kueue runs has its webhooks."""

import json

import pytest

from killpoint import programs
from killpoint.clusters.site import Site
from killpoint.schedulers import kueue
from killpoint.schedulers.kueue_webhooks import GROUP, Webhooks

pytestmark = pytest.mark.schedulers


@pytest.mark.parametrize(
    ("own", "mutated"),
    [
        ({}, {"jobs": ["CREATE"]}),
        ({"integrations": None}, {"jobs": ["CREATE"]}),
        ({"integrations": {"frameworks": []}}, {"jobs": ["CREATE"]}),
        ({"integrations": {"frameworks": ["pod"]}}, {"pods": ["CREATE"]}),
        ({"integrations": {"frameworks": ["jobset.x-k8s.io/jobset"]}}, {"jobsets": ["CREATE"]}),
        (
            {"integrations": {"frameworks": ["deployment"]}},
            {"deployments": ["CREATE", "UPDATE"], "pods": ["CREATE"]},
        ),
    ],
)
def test_the_webhooks_follow_kueues_own_defaults(tmp_path, own, mutated):
    (path := tmp_path / "kueue.yaml").write_text(json.dumps(own | {"kind": "Configuration"}))
    frameworks = kueue.configuration(Site(scheduler_config={"kueue": path}))["integrations"]["frameworks"]
    mutating, _ = Webhooks(tmp_path, programs.manifests("kueue")).configurations(1, frameworks)
    rules = [hook["rules"][0] for hook in mutating["webhooks"]]
    assert {r["resources"][0]: r["operations"] for r in rules if r["apiGroups"] != [GROUP]} == mutated
