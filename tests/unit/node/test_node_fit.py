import pytest

from killpoint.node import node_fit, nodes


def requiring(*terms):
    expressions = [
        {"matchExpressions": [{"key": key, "operator": op, "values": values} for key, op, *values in term]}
        for term in terms
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": expressions}}
    return {"containers": [{}], "affinity": {"nodeAffinity": required}}


def possible(spec):
    return [own for own in node_fit.label_sets(spec) if node_fit.fits(spec, nodes.manifest("new", 9, own))]


@pytest.mark.parametrize(
    ("terms", "labels"),
    [
        ([[("zone", "In", "a", "b"), ("zone", "NotIn", "a")]], [{"zone": "b"}]),
        ([[("gpu", "Exists"), ("spot", "DoesNotExist")]], [{"gpu": "any"}]),
        ([[("cores", "Gt", "8"), ("cores", "Lt", "64")]], [{"cores": "9"}]),
        ([[("zone", "In", "a"), ("zone", "DoesNotExist")], [("rack", "In", "1")]], [{"rack": "1"}]),
        ([[("kubernetes.io/hostname", "In", "other")]], []),
        ([[("killpoint.dev/flavor", "In", "large")]], []),
    ],
)
def test_the_labels_of_a_node_that_fits(terms, labels):
    assert possible(requiring(*terms)) == labels


def test_a_plain_pod_needs_no_node_of_its_own():
    spec = {"containers": [{"resources": {"requests": {"cpu": "9000"}}}]}
    assert not node_fit.is_choosy(spec)
    assert [node_fit.fits(spec, node) for node in nodes.initial()] == [True, True, False, False]
