"""The status that a kubelet reports for a pod, from the states of its containers. No I/O."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from killpoint.kube import objects
from killpoint.kube.objects import Object

KILLED = 137
_CONTAINER_STATUSES = ("initContainerStatuses", "containerStatuses")


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_sidecar(init_container: Object) -> bool:
    return init_container.get("restartPolicy") == "Always"


@dataclass
class ContainerState:
    state: Object  # waiting, running or terminated, as the API has it
    last: Object = field(default_factory=dict)
    starts: int = 0
    ready: bool = False

    @property
    def exit_code(self) -> int | None:
        code: int | None = self.state.get("terminated", {}).get("exitCode")
        return code

    def wait(self, reason: str, message: str = "") -> None:
        self._leave({"waiting": {"reason": reason} | ({"message": message} if message else {})})

    def start(self) -> None:
        self._leave({"running": {"startedAt": now()}})
        self.starts += 1

    def end(self, code: int, reason: str = "", message: str = "") -> None:
        began = self.state.get("running", {}).get("startedAt", now())
        reason = reason or ("Error" if code else "Completed")
        ended = {"exitCode": code, "reason": reason, "startedAt": began, "finishedAt": now()}
        self.state = {"terminated": ended | ({"message": message} if message else {})}
        self.ready = False

    def _leave(self, state: Object) -> None:
        self.last = self.state if "terminated" in self.state else self.last
        self.state = state


@dataclass
class PodState:
    containers: dict[str, ContainerState]  # by name, init containers too
    host_address: str = ""
    address: str = ""  # once it has its sandbox
    start_time: str = field(default_factory=now)
    is_over: bool = False
    failure: Object = field(default_factory=dict)  # the reason and message, if the kubelet ended it


def new(pod: Object, host_address: str) -> PodState:
    inits = pod["spec"].get("initContainers", [])
    waiting = {"waiting": {"reason": "PodInitializing" if inits else "ContainerCreating"}}
    names = [container["name"] for container in [*inits, *pod["spec"]["containers"]]]
    return PodState({name: ContainerState(waiting) for name in names}, host_address)


def of(pod: Object, state: PodState) -> Object:
    """The fields that are the kubelet's. `merged` adds the rest."""
    spec = pod["spec"]
    status = {"phase": _phase(pod, state), "startTime": state.start_time, **state.failure}
    for key, address in (("hostIP", state.host_address), ("podIP", state.address)):
        status |= {key: address, f"{key}s": [{"ip": address}]} if address else {}
    return status | {
        "conditions": _conditions(pod, state, status["phase"]),
        "containerStatuses": [_container(pod, c, state) for c in spec["containers"]],
        "initContainerStatuses": [_init_container(pod, c, state) for c in spec.get("initContainers", [])],
    }


def merged(pod: Object, own: Object) -> Object:
    """The whole status. Other controllers' conditions stay, as does the time of one that is unchanged."""
    conditions = {each["type"]: each for each in pod["status"].get("conditions", ())}
    for condition in own["conditions"]:
        old = conditions.get(condition["type"], {})
        since = old.get("lastTransitionTime") if old.get("status") == condition["status"] else None
        conditions[condition["type"]] = condition | {"lastTransitionTime": since or now()}
    status: Object = pod["status"] | own | {"conditions": list(conditions.values())}
    return status


def finished(pod: Object, exit_code: int) -> Object:
    """The kubelet's fields for a pod whose containers all exit now, whichever kubelet started them."""
    status, state = pod["status"], new(pod, "")
    state.is_over, state.start_time = True, status.get("startTime", now())
    reported = {seen["name"]: seen for key in _CONTAINER_STATUSES for seen in status.get(key, ())}
    for seen in reported.values():
        starts = seen["restartCount"] + 1
        state.containers[seen["name"]] = ContainerState(seen["state"], seen.get("lastState", {}), starts)
    mains = {container["name"] for container in pod["spec"]["containers"]}
    for name, container in state.containers.items():
        if container.exit_code is None:
            container.end(exit_code if name in mains else 0)
    own: Object = of(pod, state) | {"phase": "Failed" if exit_code else "Succeeded"}
    for new_status in (each for key in _CONTAINER_STATUSES for each in own[key]):
        old = reported.get(new_status["name"], {})
        new_status |= {key: old[key] for key in ("imageID", "containerID") if key in old}
    return own


def _phase(pod: Object, state: PodState) -> str:
    mains = [state.containers[container["name"]] for container in pod["spec"]["containers"]]
    if state.is_over:
        return "Failed" if state.failure or any(each.exit_code != 0 for each in mains) else "Succeeded"
    return "Running" if all(each.starts for each in mains) else "Pending"


def _conditions(pod: Object, state: PodState, phase: str) -> list[Object]:
    spec, states = pod["spec"], state.containers
    inits = spec.get("initContainers", [])
    incomplete = [
        c["name"]
        for c in inits
        if not (states[c["name"]].starts if is_sidecar(c) else states[c["name"]].exit_code == 0)
    ]
    serving = [*filter(is_sidecar, inits), *spec["containers"]]
    unready = [c["name"] for c in serving if not states[c["name"]].ready]
    gates = (gate["conditionType"] for gate in spec.get("readinessGates", ()))
    closed = [gate for gate in gates if not objects.holds(pod, gate)]

    def condition(name: str, lacking: list[str], reason: str, what: str) -> Object:
        why = {"reason": reason, "message": f"{what}: [{' '.join(lacking)}]"} if lacking else {}
        return {"type": name, "status": str(not lacking), **why}

    ready = condition("ContainersReady", unready, "ContainersNotReady", "containers with unready status")
    if state.is_over:
        reason = "PodCompleted" if phase == "Succeeded" else "PodFailed"
        ready = {"type": "ContainersReady", "status": "False", "reason": reason}
    gated = condition("Ready", closed, "ReadinessGatesNotReady", "readiness gates that are not true")
    return [
        {"type": "PodReadyToStartContainers", "status": str(bool(state.address) and not state.is_over)},
        condition("Initialized", incomplete, "ContainersNotInitialized", "containers with incomplete status"),
        gated if ready["status"] == "True" else ready | {"type": "Ready"},
        ready,
    ]


def _container(pod: Object, spec: Object, state: PodState) -> Object:
    own = state.containers[spec["name"]]
    status = {"name": spec["name"], "image": spec.get("image", ""), "imageID": "", "ready": own.ready}
    status |= {"state": own.state, "lastState": own.last, "started": "running" in own.state}
    identity = {"containerID": f"killpoint://{objects.uid(pod)}-{spec['name']}-{own.starts}"}
    return status | {"restartCount": max(0, own.starts - 1)} | (identity if own.starts else {})


def _init_container(pod: Object, spec: Object, state: PodState) -> Object:
    status = _container(pod, spec, state)
    return status if is_sidecar(spec) else status | {"ready": state.containers[spec["name"]].exit_code == 0}
