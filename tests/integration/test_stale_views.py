"""`rewind` on operators that keep a cache as an informer does: one list, and a watch from its version."""

import pytest
from python_subjects import OPERATOR, failures, program

pytestmark = pytest.mark.long

INFORMER = """
import queue
path = f"/apis/reference.killpoint.dev/v1/namespaces/{api.namespace}/applications"
listing, events = api._request("GET", path + "?resourceVersion=0"), queue.Queue()
cache = {root["metadata"]["name"]: root for root in listing["items"]}
def follow():
    own = Api(api.config)
    since = listing["metadata"]["resourceVersion"]
    for line in own._send(own._connection, "GET", f"{path}?watch=1&resourceVersion={since}"):
        events.put(json.loads(line))
threading.Thread(target=follow, daemon=True).start()
def is_current(root):
    live, version = api.get("Application", root["metadata"]["name"]), root["metadata"]["resourceVersion"]
    return not CAREFUL or (live and live["metadata"]["resourceVersion"] == version)
def set_finalizers(root, names):
    api.patch(root, {"metadata": {"finalizers": names}})
def run():
    while True:
        for root in filter(is_current, list(cache.values())):
            try:
                reconcile(root)
            except ApiError as error:
                say(error)
                if error.code not in (404, 409):
                    raise
        event = events.get()
        cache.pop(event["object"]["metadata"]["name"], None)
        if event["type"] != "DELETED":
            cache[event["object"]["metadata"]["name"]] = event["object"]
"""
# Its finalizer deletes the driver by name.
CLEANS_UP = """
def reconcile(root):
    if "deletionTimestamp" in root["metadata"]:
        for driver in api.items("Pod"):
            api.delete(driver)
        set_finalizers(root, [])
    elif "finalizers" not in root["metadata"]:
        set_finalizers(root, ["example.com/own"])
    else:
        while (old := api.get("Pod", "driver")) and "deletionTimestamp" in old["metadata"]:
            time.sleep(0.05)
        api.ensure(owned_by(root, pod("driver")))
"""
# In the phase Queued it clears away what an earlier attempt has left.
STARTS_AFRESH = """
def reconcile(root):
    phase = root.get("status", {}).get("phase")
    if not phase:
        api.patch(root, {"status": {"phase": "Queued"}}, "status")
    elif phase == "Queued":
        api.delete_all("ConfigMap", "role=settings")
        api.ensure(owned_by(root, manifest("ConfigMap", {"name": "first"})))
        api.patch(root, {"status": {"phase": "Running"}}, "status")
    elif not api.get("Pod", "driver"):
        settings = manifest("ConfigMap", {"name": "settings", "labels": {"role": "settings"}})
        api.create(owned_by(root, settings))
        api.create(owned_by(root, pod("driver")))
"""


@pytest.mark.parametrize("is_careful", [True, False])
@pytest.mark.parametrize(
    ("logic", "faults", "trial", "finding"),
    [
        (CLEANS_UP, "recreate@2+rewind=after@2", "recreate-2+rewind-after-2", ("exactly-once", "ran-twice")),
        (STARTS_AFRESH, "rewind@create:Pod", "rewind-1-6", ("progress", "never-made")),
    ],
    ids=["an-old-roots-deletion", "an-earlier-status"],
)
def test_a_stale_cache_harms_only_an_operator_that_trusts_it(
    sweep, logic, faults, trial, finding, is_careful
):
    command = program(f"CAREFUL = {is_careful}\n{INFORMER}{logic}\nrun()")
    trials = sweep(command, faults=faults, patience=2, **OPERATOR)
    found = failures({name: each for name, each in trials.items() if each.verdict != "skipped"})
    assert trials[trial].verdict == ("pass" if is_careful else "fail")
    assert not found if is_careful else finding in found[trial]
