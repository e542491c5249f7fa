import pytest

from killpoint.kube import objects
from killpoint.model import schema_edits

INTEGER, BOOLEAN = {"type": "integer"}, {"type": "boolean"}


def mapping(**properties):
    return {"type": "object", "properties": properties}


def edits(find, schema, spec, **subresources):
    version = {
        "name": "v1",
        "schema": {"openAPIV3Schema": mapping(spec=schema)},
        "subresources": subresources,
    }
    found = find({"spec": {"versions": [version]}}, {"apiVersion": "example.com/v1", "spec": spec})
    return {schema_edits.dotted(path): (new, old) for path, new, old in found}


def test_counts_are_found_in_lists_and_maps_and_not_in_pod_templates():
    group = mapping(replicas=INTEGER, minReplicas=INTEGER, maxReplicas=INTEGER, batchSize=INTEGER)
    schema = mapping(
        groups={"type": "array", "items": group},
        roles={"type": "object", "additionalProperties": group},
        template=mapping(containers={"type": "array"}, replicas=INTEGER),
        numWorkers=INTEGER,
        instances=INTEGER,
    )
    spec = {
        "groups": [{"replicas": 1, "minReplicas": 1, "batchSize": 8}, {"replicas": 2, "maxReplicas": 2}],
        "roles": {"Worker": {"replicas": 0}},
        "template": {"containers": [], "replicas": 1},
        "numWorkers": 3,
    }
    assert edits(schema_edits.growth, schema, spec) == {
        "spec.groups.0.replicas": (2, 1),
        "spec.roles.Worker.replicas": (1, 0),
        "spec.numWorkers": (4, 3),
    }


def test_the_scale_subresource_names_a_count():
    scale = {"specReplicasPath": ".spec.shards"}
    assert edits(schema_edits.growth, mapping(shards=INTEGER), {"shards": 1}, scale=scale) == {
        "spec.shards": (2, 1)
    }


@pytest.mark.parametrize(
    ("schema", "spec", "field"),
    [
        (mapping(policy=mapping(suspend=BOOLEAN), suspend=BOOLEAN), {}, "spec.suspend"),
        (mapping(policy=mapping(suspend=BOOLEAN)), {}, "spec.policy.suspend"),
        (mapping(suspend=BOOLEAN), {"suspend": True}, None),
        (mapping(suspend={"type": "string"}), {}, None),
        ({"type": "object", "x-kubernetes-preserve-unknown-fields": True}, {"suspend": False}, None),
    ],
)
def test_the_outermost_suspend_is_taken(schema, spec, field):
    assert edits(schema_edits.suspension, schema, spec) == ({field: (True, False)} if field else {})


def test_a_patch_replaces_a_list_whole_and_removes_what_is_left_out():
    old = {"spec": {"groups": [{"name": "a", "replicas": 1}], "queue": "q", "image": "i"}}
    new = schema_edits.changed(old, ("spec", "groups", 0, "replicas"), 2)
    del new["spec"]["queue"]
    assert objects.merge_patch(old, new) == {
        "spec": {"groups": [{"name": "a", "replicas": 2}], "queue": None}
    }
