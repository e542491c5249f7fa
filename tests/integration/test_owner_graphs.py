"""The owner graph says what the real collector does, on seeded random graphs."""

import random

import pytest
from command import until

from killpoint.kube import objects
from killpoint.model import owners
from killpoint.model.events import OwnerKind, Version
from killpoint.model.history import History
from killpoint.model.job import Job

KINDS = {"v1/ConfigMap": True, "rbac.authorization.k8s.io/v1/ClusterRole": False}  # whether it is namespaced
GRAPHS, NODES = 12, 6


def node(rng, namespace, name):
    kind, namespaced = rng.choices(list(KINDS.items()), weights=(3, 1))[0]
    metadata = {"name": f"{namespace}-{name}"} | ({"namespace": namespace} if namespaced else {})
    return dict(zip(("apiVersion", "kind"), kind.rsplit("/", 1), strict=True)) | {"metadata": metadata}


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 6))])
def test_doomed_objects_are_exactly_those_that_the_collector_takes(cluster, namespace, tmp_path, seed):
    """The graphs have cycles, several owners, and cluster-scoped objects with namespaced owners."""
    api, rng = cluster.api, random.Random(seed)
    made, roots = {}, []
    for graph in range(GRAPHS):
        nodes = [api.create(node(rng, namespace, f"{graph}-{n}")) for n in range(NODES)]
        roots.append(nodes[0])
        made[objects.uid(nodes[0])] = nodes[0]
        for obj in nodes[1:]:
            others = rng.sample([other for other in nodes if other is not obj], rng.choice((0, 1, 1, 1, 2)))
            references = [objects.owner_reference(other) for other in others or nodes[: rng.randrange(2)]]
            made[objects.uid(obj)] = api.patch(obj, {"metadata": {"ownerReferences": references}})
    history = History(
        job=Job(subject="graphs", command=["true"], folder=tmp_path),
        scenario="lifecycle",
        events=[
            *(Version(object=obj) for obj in made.values()),
            *(
                OwnerKind(api_version=version, kind=kind, served_kind=kind, namespaced=namespaced)
                for name, namespaced in KINDS.items()
                for version, kind in [name.rsplit("/", 1)]
            ),
        ],
    )
    state = {uid: obj for uid, obj in made.items() if obj not in roots}
    doomed = owners.Graph(history, state).doomed()
    assert 0 < len(doomed) < len(state)

    def remaining():
        paths = {api.resource(obj["apiVersion"], obj["kind"]).path(namespace) for obj in state.values()}
        return {objects.uid(obj) for path in paths for obj in api.request("GET", path)["items"]} & set(state)

    for root in roots:
        api.delete(root)
    until(lambda: not remaining() & doomed)
    # The collector has had as long again once it has worked down a chain that is longer than any above.
    chain = [api.create(node(random.Random(1), namespace, "chain-0"))]
    for number in range(1, 2 * NODES):
        link = node(random.Random(1), namespace, f"chain-{number}")
        link["metadata"]["ownerReferences"] = [objects.owner_reference(chain[-1])]
        chain.append(api.create(link))
    api.delete(chain[0])
    until(lambda: not api.exists(chain[-1]))
    left = remaining()
    api.discard(state.values())
    assert left == set(state) - doomed
