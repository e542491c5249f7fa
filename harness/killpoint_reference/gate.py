"""The scheduling gate that keeps a new driver waiting."""

from killpoint_reference.api import Api
from killpoint_reference.manifests import GATE
from killpoint_reference.objects import Object


def is_gated(driver: Object) -> bool:
    return {"name": GATE} in driver["spec"].get("schedulingGates", [])


def open_gate(api: Api, driver: Object) -> None:
    """Remove our gate if it is still there, and leave any other."""
    if is_gated(driver):
        removal = {"name": GATE, "$patch": "delete"}
        api.merge(driver, {"spec": {"schedulingGates": [removal]}}, strategic=True)
