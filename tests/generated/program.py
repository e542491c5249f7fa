"""A client or an operator that does what a description from generator.py says.

    python -S -E program.py DESCRIPTION.json ID

Without a bug it is correct, because it keeps to these rules:
- Every object has an owner from its creation, or is deleted under a finalizer that was there first.
- It looks before it creates, also when it retries. An object with a random name is found by its label.
- Writes run in parallel only for names that the job determines, so a write in flight makes no duplicate.
- It retries a failed request, or deletes its roots before it reports a failure.
- An operator acts only on a task that it has just read afresh, and makes nothing for one that has ended.
Each `BUG ==` breaks one rule, for the part that is marked as the victim.
"""

import base64
import http.client
import json
import os
import random
import ssl
import sys
import threading
import time

with open(sys.argv[1]) as file:  # noqa: PTH123 (pathlib is slow to import)
    PLAN = json.load(file)
with open(os.environ["KUBECONFIG"]) as file:  # noqa: PTH123
    CONFIG = json.load(file)
ID, BUG = sys.argv[2], PLAN["bug"]
NAMESPACE = CONFIG["contexts"][0]["context"]["namespace"]
CLUSTER = CONFIG["clusters"][0]["cluster"]
TLS = ssl.create_default_context(cadata=base64.b64decode(CLUSTER["certificate-authority-data"]).decode())
TOKEN = CONFIG["users"][0]["user"]["token"]
FINALIZER = "example.com/clean-up"
WORDS = "amber brave calm dusty eager fancy gentle happy icy jolly keen lucky misty noble olive proud".split()  # noqa: SIM905
VERSIONS = {
    "Lease": "coordination.k8s.io/v1",
    "Job": "batch/v1",
    "Role": "rbac.authorization.k8s.io/v1",
    "ClusterRole": "rbac.authorization.k8s.io/v1",
    PLAN["task_kind"]: "generated.example.com/v1",
}
DRIVER = next(part for part in PLAN["parts"] if part["stem"] == PLAN["driver"])
CACHED = "0" if PLAN["lists_cached"] else ""
local = threading.local()
done = set()  # what this process has done, which a restart forgets


class Refused(Exception):
    def __init__(self, code, message):
        super().__init__(f"error: {code} {message}")
        self.code = code


# The API


def send(connection, method, path, body=None):
    media = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": media}
    connection.request(method, path, body and json.dumps(body), headers)
    return connection.getresponse()


def connect(timeout=60):
    return http.client.HTTPSConnection(CLUSTER["server"].split("/")[2], context=TLS, timeout=timeout)


def call(method, path, body=None):
    local.connection = getattr(local, "connection", None) or connect()
    try:
        response = send(local.connection, method, path, body)
        text = response.read()
    except (OSError, http.client.HTTPException) as error:
        local.connection = None
        raise Refused(0, error) from error
    if response.status >= 400:
        raise Refused(response.status, f"{method} {path}")
    return json.loads(text)


def unless_gone(method, path, body=None):
    try:
        return call(method, path, body)
    except Refused as error:
        if error.code != 404:
            raise
        return None


def path(kind, namespace, name=""):
    prefix = f"/apis/{VERSIONS[kind]}" if kind in VERSIONS else "/api/v1"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{prefix}{scope}/{kind.lower()}s/{name}".rstrip("/")


def path_of(found):
    return path(found["kind"], found["metadata"].get("namespace"), found["metadata"]["name"])


def listed(kind, namespace, selector="", version=""):
    items = call("GET", f"{path(kind, namespace)}?labelSelector={selector}&resourceVersion={version}")[
        "items"
    ]
    return [item | {"kind": kind} for item in items]


def delete(found):
    unless_gone("DELETE", path_of(found), {"propagationPolicy": "Background", "gracePeriodSeconds": 0})


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime()) + f".{int(time.time() % 1 * 1e6):06}Z"


def first_time(*what):
    is_new = what not in done
    done.add(what)
    return is_new


def background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


# Objects


def name_of(part, job, key):
    """`key` differs from job to job, and a name drawn from it is the same after a restart."""
    draw = random.Random(key + part["stem"]) if part["is_determined"] else random.Random()
    digits = f"{draw.getrandbits(128):032x}"
    suffix = {
        "none": "",
        "digits": f"-{draw.randrange(10_000, 100_000)}",
        "words": "-" + "".join(draw.choices(WORDS, k=4)),
        "hex": f"-{digits[:8]}",
        "uuid": f"-{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}",
        "namespace": f"-{NAMESPACE}",
        "seconds": f"-{int(time.time())}",
        "milliseconds": f"-{int(time.time() * 1000)}",
        "generateName": "-",
    }[part["suffix"]]
    return (f"{job}-" if part["has_job_name"] else "") + part["stem"] + suffix


def namespace_of(part):
    return {"own": NAMESPACE, "other": "kube-public", "cluster": None}[part["place"]]


def contents(part, value="4"):
    kind = part["kind"]
    data = {"workers": value}
    data |= {
        "key": {"key": os.urandom(12).hex()},
        "time": {"created": now()},
        "epoch": {"since": str(int(time.time()))},
        "pid": {"writer": f"pid {os.getpid()}"},
        "address": {"url": f"http://driver.{NAMESPACE}.svc:7077"},
        "none": {},
    }[part["varying"]]
    env = [{"name": name.upper(), "value": text} for name, text in data.items()]
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox", "env": env}]}
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    return {
        "ConfigMap": {"data": data},
        "Secret": {"stringData": data},
        "Service": {"spec": {"ports": [{"port": 7077}], "selector": {"part": "driver"}}},
        "ServiceAccount": {},
        "Lease": {"spec": {"holderIdentity": ID, "acquireTime": now(), "leaseDurationSeconds": 60}},
        "Pod": {"spec": pod},
        "Job": {"spec": {"template": {"metadata": {"labels": {"app": "etl"}}, "spec": pod}}},
        "Role": {"rules": rules},
        "ClusterRole": {"rules": rules},
    }[kind]


def reference(owner):
    version, metadata = VERSIONS.get(owner["kind"], "v1"), owner["metadata"]
    named = {"apiVersion": version, "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]}
    return named | {"blockOwnerDeletion": True}


def bug_of(part):
    return BUG if part["is_victim"] else None


def create(part, job, key, owner):
    bug = bug_of(part)
    field = "generateName" if part["suffix"] == "generateName" else "name"
    metadata = {field: name_of(part, job, key), "labels": {"app": "etl", "key": key, "part": part["stem"]}}
    if owner and bug not in ("no-owner", "late-owner", "late-leak"):
        wrong = {"wrong-uid": {"uid": key[::-1]}, "unserved-owner": {"apiVersion": "v2"}}.get(bug, {})
        metadata["ownerReferences"] = [reference(owner) | wrong]
    body = {} if part["is_filled_later"] else contents(part)
    if bug == "other-value" and "resumed" in done:
        body = contents(part, value="1")
    made = call("POST", path(part["kind"], namespace_of(part)), {"metadata": metadata} | body)
    done.add(("made", made["metadata"]["uid"]))
    if bug == "late-owner":
        call("PATCH", path_of(made), {"metadata": {"ownerReferences": [reference(owner)]}})
    return made


def find(part, job, key):
    if not part["is_determined"]:
        return next(iter(listed(part["kind"], namespace_of(part), f"key={key},part={part['stem']}")), None)
    found = unless_gone("GET", path(part["kind"], namespace_of(part), name_of(part, job, key)))
    if found and found["metadata"]["labels"]["key"] != key:
        raise Refused(409, "the object of an earlier attempt has yet to be collected")
    return found


def ensure(part, job, key, owner):
    bug, found = bug_of(part), find(part, job, key)
    if found and ("made", found["metadata"]["uid"]) not in done and first_time("met", part["stem"], key):
        done.add("resumed")
        if bug == "refused-rerun":
            sys.exit(f"error: {part['kind']} {found['metadata']['name']} exists already")
        if bug == "late-duplicate":
            threading.Timer(PLAN["delay"], create, [part, job, key, owner]).start()
        if bug == "run-again":
            while call("GET", path_of(found))["status"]["phase"] == "Pending":
                time.sleep(0.05)
            delete(found)
        # What a second run makes with no fault is a client's design, as Helm's revisions are.
        is_after_crash = not os.path.exists(f"ended-{ID}")  # noqa: PTH110
        if bug in ("run-again", "duplicate") or (bug == "extra-object" and is_after_crash):
            found = None
    if not found:
        if first_time("paused", part["stem"], key):
            time.sleep(part["pause"])
        try:
            found = create(part, job, key, owner)
        except Refused:
            if bug == "blind-retry":
                return create(part, job, key, owner)
            if bug == "false-success":
                return None
            raise
    is_new = ("made", found["metadata"]["uid"]) in done
    if part["is_filled_later"] and "data" not in found and (is_new or bug != "half-filled"):
        version = {"resourceVersion": found["metadata"]["resourceVersion"]}
        found = call("PATCH", path_of(found), {"metadata": version} | contents(part))
    return found


def ensure_all(parts, job, root, attempt):
    """Returns the objects by stem. `attempt` calls a function, and may retry it."""
    made, errors = {}, []

    def one(part):
        owner = None if part["is_finalized"] else made.get(part["owner"]) or root
        made[part["stem"]] = attempt(ensure, part, job, root["metadata"]["uid"], owner)

    def caught(part):
        try:
            one(part)
        except (Refused, SystemExit) as error:
            errors.append(error)

    together = [part for part in parts if part["is_parallel"]]
    for thread in [background(caught, part) for part in together]:
        thread.join()
    if errors:
        raise errors[0]
    for part in parts:
        if part not in together:
            one(part)
    return made


def parts(when):
    return [part for part in PLAN["parts"] if part["when"] == when]


# Clients


def retried(work, *arguments):
    while True:
        try:
            return work(*arguments)
        except Refused as error:
            if BUG == "false-failure" or (error.code == 403 and PLAN["rolls_back"]):
                raise
            print(error, file=sys.stderr)
            time.sleep(PLAN["backoff"])


def mark(value):
    """Reserves an object that is not the job's, or releases it. Returns whether that changed it."""
    is_node = PLAN["borrows"] == "Node"
    shared = listed("Node", None)[0] if is_node else call("GET", path("ConfigMap", NAMESPACE, "shared"))
    label = f"example.com/reserved-{PLAN['seed']}"
    if shared["metadata"].get("labels", {}).get(label) == value:
        return False
    call("PATCH", path_of(shared), {"metadata": {"labels": {label: value}}})
    return True


def submit(roots):
    has_marked = PLAN["borrows"] and retried(mark, "yes")
    for part in parts("root"):
        roots.append(retried(ensure, part, ID, ID, None))
    made = ensure_all(parts("start"), ID, roots[-1], retried)
    if has_marked or (PLAN["borrows"] and BUG != "left-changed"):
        retried(mark, None)
    if parts("late") and not os.fork():
        local.connection = None
        os.setsid()
        time.sleep(PLAN["delay"])
        ensure_all(parts("late"), ID, roots[-1], retried)
        os._exit(0)
    if PLAN["awaits_pod"]:
        pod = next(each for each in (*roots, *made.values()) if each and each["kind"] == "Pod")
        while retried(call, "GET", path_of(pod))["status"]["phase"] != "Succeeded":
            time.sleep(PLAN["poll"])


def client():
    roots, result = [], "success"
    try:
        submit(roots)
    except Refused as error:
        print(error, file=sys.stderr)
        result = "failure"
        if BUG == "wide-rollback":
            roots += listed("Pod", NAMESPACE, "app=etl")
        for root in roots if BUG != "false-failure" else ():
            delete(root)
    if BUG == "extra-object":
        open(f"ended-{ID}", "w").close()  # noqa: PTH123
    if PLAN["has_outcome"]:
        with open(f"result-{ID}", "w") as file:  # noqa: PTH123
            file.write(result)
    elif result == "failure":
        sys.exit(1)


# Operators


def lead():
    """Takes the Lease or renews it. Returns whether this process is the leader."""
    me, leases = f"operator-{os.getpid()}", path("Lease", NAMESPACE)
    spec = {"holderIdentity": me, "leaseDurationSeconds": 1, "renewTime": now()}
    lease = unless_gone("GET", f"{leases}/leader")
    if not lease:
        return call("POST", leases, {"metadata": {"name": "leader"}, "spec": spec})
    if lease["spec"].get("holderIdentity") not in (me, "", None):
        time.sleep(lease["spec"]["leaseDurationSeconds"])  # if it was renewed meanwhile, the update conflicts
    return call("PUT", f"{leases}/leader", lease | {"spec": spec})


def keep_leading():
    while True:
        time.sleep(0.7)
        retried(lead)


def set_finalizers(task, finalizers):
    version = {} if BUG == "lost-finalizer" else {"resourceVersion": task["metadata"]["resourceVersion"]}
    return call("PATCH", path_of(task), {"metadata": {"finalizers": finalizers} | version})


def report(task, **fields):
    if any(task.get("status", {}).get(name) != value for name, value in fields.items()):
        fields |= {"updated": now()} if PLAN["stamps_status"] else {}
        version = {"resourceVersion": task["metadata"]["resourceVersion"]}
        return call("PATCH", f"{path_of(task)}/status", {"metadata": version, "status": fields})
    return task


def finalize(task, name, key):
    finalizers = task["metadata"].get("finalizers", [])
    if FINALIZER not in finalizers:
        return
    if BUG == "made-while-deleted":
        if "foregroundDeletion" in finalizers:
            return
        ensure(DRIVER, name, key, task)
    if BUG == "finalizer-creates":
        ensure(extra("ConfigMap", "farewell"), name, key, task)
    for part in (part for part in PLAN["parts"] if part["is_finalized"]):
        if found := find(part, name, key):
            delete(found)
        elif BUG == "stuck-finalizer":
            raise Refused(404, f"cannot delete {part['stem']}")
    set_finalizers(task, [] if BUG == "lost-finalizer" else [f for f in finalizers if f != FINALIZER])


def extra(kind, stem):
    """A plain part that the description does not have."""
    fields = {
        "kind": kind,
        "stem": stem,
        "suffix": "none",
        "varying": "none",
        "pause": 0,
        "has_job_name": True,
    }
    return DRIVER | fields | {"is_determined": True, "is_victim": False}


def resize(task, name, key):
    """An update adds a worker, and changes a setting."""
    size, worker = task.get("spec", {}).get("workers", 0), extra("Pod", "worker")
    settings = ensure(extra("ConfigMap", "size"), name, key, task)
    is_new = task.get("status", {}).get("workers") != size
    if BUG == "size-noted-first":
        task = report(task, workers=size)
    if settings["data"]["workers"] != str(size) and (is_new or BUG != "size-noted-first"):
        call("PATCH", path_of(settings), {"data": {"workers": str(size)}})
    if size:
        ensure(worker, name, key, task)
    elif found := find(worker, name, key):
        delete(found)
    return report(task, workers=size)


def outcome(driver):
    status = driver.get("status", {})
    if any(each["type"] == "Complete" for each in status.get("conditions", ())):
        return "Succeeded"
    return status["phase"] if status.get("phase") in ("Succeeded", "Failed") else "Running"


def once(work, *arguments):
    return work(*arguments)


def reconcile(task):
    name, key = task["metadata"]["name"], task["metadata"]["uid"]
    finalizers = task["metadata"].get("finalizers", [])
    if "deletionTimestamp" in task["metadata"]:
        return finalize(task, name, key)
    has_ended = task.get("status", {}).get("phase") in ("Succeeded", "Failed")
    if (has_ended and BUG != "run-once-tidied") or ("given up", key) in done:
        return None
    if (
        BUG == "loss-missed"
        and "status" in task
        and ("seen", key) not in done
        and not find(DRIVER, name, key)
    ):
        return None
    done.add(("seen", key))
    if BUG == "late-finalizer":
        ensure_all(parts("start"), name, task, once)
    if PLAN["has_finalizer"] and FINALIZER not in finalizers:
        task = set_finalizers(task, [*finalizers, FINALIZER])
    made = ensure_all(parts("start"), name, task, once)
    if parts("late") and first_time("timer", key):
        threading.Timer(PLAN["delay"], ensure_all, [parts("late"), name, task, retried]).start()
    driver = made[PLAN["driver"]]
    task = resize(task, name, key) if PLAN["is_resized"] else task
    fields = {"phase": outcome(driver)}
    fields |= {"driver": driver["metadata"]["name"]} if PLAN["names_driver"] else {}
    fields |= {"heartbeat": int(time.time())} if PLAN["has_heartbeat"] else {}
    return report(task, **fields)


def watch(collection, changed):
    while True:
        try:
            for _ in send(connect(None), "GET", f"{collection}?watch=true&resourceVersion={CACHED}"):
                changed.set()
        except (OSError, http.client.HTTPException) as error:
            print(error, file=sys.stderr)
        time.sleep(0.2)


def operator():
    if PLAN["elects_leader"]:
        retried(lead)
        background(keep_leading)
    kind, scope = PLAN["task_kind"], NAMESPACE if PLAN["watches"] == "own" else None
    changed = threading.Event()
    if not PLAN["polls"]:
        background(watch, path(kind, scope), changed)
        background(watch, path("Pod", NAMESPACE), changed)
        if DRIVER["kind"] == "Job":
            background(watch, path("Job", NAMESPACE), changed)
    while True:
        changed.clear()
        for task in retried(listed, kind, scope, "", CACHED):
            try:
                if fresh := unless_gone("GET", path_of(task)) if CACHED and BUG != "stale-view" else task:
                    reconcile(fresh)
            except Refused as error:
                print(error, file=sys.stderr)
                if BUG == "gives-up" or (BUG == "stuck-after-409" and error.code == 409):
                    done.add(("given up", task["metadata"]["uid"]))
                if BUG == "failed-status":
                    unless_gone("PATCH", f"{path_of(task)}/status", {"status": {"phase": "Failed"}})
                time.sleep(PLAN["backoff"])
                changed.set()
        changed.wait(PLAN["poll"] if PLAN["polls"] or PLAN["has_heartbeat"] else None)


operator() if PLAN["style"] == "operator" else client()
