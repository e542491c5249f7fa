"""Capacity that a scheduler has set aside."""

import pytest
from histories import Recording

from killpoint.model import reservations

ADMITTED = {"admission": {"podSetAssignments": []}}
WORKLOAD = {"kind": "Workload", "apiVersion": "kueue.x-k8s.io/v1beta2"}
GROUP = {
    "kind": "PodGroup",
    "apiVersion": "scheduling.volcano.sh/v1beta1",
    "spec": {"minResources": {"cpu": 1}},
}
PLACEHOLDER = {"kind": "Pod", "metadata": {"annotations": {"yunikorn.apache.org/placeholder": "true"}}}


@pytest.mark.parametrize(
    ("quantity", "cores"),
    [("2", 2), (2, 2), ("0.5", 0.5), ("1500m", 1.5), ("1k", 1e3), ("1M", 1e6), ("1e3", 1e3), (None, 0)],
)
def test_a_quantity(quantity, cores):
    containers = [{"resources": {"requests": {"cpu": quantity}}}] * 2
    assert reservations.cores_asked({"spec": {"containers": [*containers, {}]}}) == 2 * cores
    admission = {"podSetAssignments": [{"resourceUsage": {"cpu": quantity}}, {}]}
    assert reservations.cores_reserved({"status": {"admission": admission}}) == cores


@pytest.mark.parametrize(
    ("fields", "status", "holds", "is_about_to"),
    [
        (WORKLOAD, {}, False, False),
        (WORKLOAD, ADMITTED, True, True),
        (WORKLOAD, ADMITTED | {"conditions": [{"type": "Evicted", "status": "True"}]}, True, True),
        (WORKLOAD, ADMITTED | {"conditions": [{"type": "Finished", "status": "True"}]}, False, False),
        (WORKLOAD | {"apiVersion": "example.com/v1"}, ADMITTED, False, False),
        (GROUP, {"phase": "Inqueue"}, True, True),
        (GROUP, {"phase": "Running"}, False, True),
        (GROUP, {"phase": "Completed"}, False, False),
        (GROUP | {"spec": {}}, {"phase": "Inqueue"}, False, False),
        (PLACEHOLDER, {"phase": "Running"}, True, True),
        (PLACEHOLDER, {"phase": "Failed"}, False, False),
        ({"kind": "Pod"}, {"phase": "Running"}, False, False),
    ],
)
def test_what_holds_capacity(fields, status, holds, is_about_to):
    t = Recording()
    t.appear(name="a", status=status, **fields)
    assert bool(reservations.holders(t.history, t.history.state())) == holds
    assert bool(reservations.holders(t.history, t.history.state(), or_about_to=True)) == is_about_to
