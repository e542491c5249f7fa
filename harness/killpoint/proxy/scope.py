"""Where a request really goes, so that no trial meets another's objects. No I/O."""

import re
from dataclasses import replace

from killpoint.proxy.wire import Call

_TRIAL = re.compile(r"kp-[0-9a-f]{8}")
_EMPTY = "kp-nobody"  # a namespace need not exist to be listed


def confine(call: Call, namespace: str, *, namespaced: bool, operator: bool, cluster_wide: bool) -> Call:
    # Copies of an operator would otherwise elect one leader among all trials.
    if call.elects_leader and call.namespace != "kube-node-lease":
        return replace(call, namespace=namespace)
    if cluster_wide or call.verb not in ("list", "watch") or call.namespace == namespace:
        return call
    if namespaced and not call.namespace:
        return replace(call, namespace=namespace)
    if operator and _TRIAL.fullmatch(call.namespace):  # it goes through the namespaces one by one
        return replace(call, namespace=_EMPTY)
    return call
