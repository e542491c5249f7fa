"""With `--image` a container is a process that has what its pod gives it, and no more."""

import json
import secrets
from pathlib import Path

import pytest
from shell_subjects import findings

from killpoint.model import events as e
from killpoint.model.history import History
from killpoint.model.job import Job
from killpoint.scenarios.catalog import LIFECYCLE
from killpoint.testbed import own_cluster
from killpoint.trial.trial import Trial

IMAGES = {"shell": ["sh", "-ec"]}
SERVE = "cd /served; exec python -m http.server 8080"  # on every address of its pod
FETCH = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"
LEAVE = "import socket; print(socket.socket().connect_ex(('192.0.2.1', 80)))"


def manifest(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"app": name}}, **fields}


def pod(name, script, container=None, **spec):
    main = {"name": "main", "image": "shell", "args": [script], **(container or {})}
    return manifest("Pod", name, spec={"restartPolicy": "Never", "containers": [main], **spec})


@pytest.fixture
def play(shared_run, tools, tmp_path):
    """A client makes these objects, and then runs a script. Returns what that printed."""

    def play(script, *made, **env):
        (tmp_path / "all.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": made}))
        command = ["sh", "-ec", f"kubectl create -f all.json >/dev/null\n{script}"]
        keys = {"images": IMAGES, "env": tools | env, "root": ["Pod"], "settle": 0.3, "patience": 0.3}
        job = Job(subject="client", command=command, folder=tmp_path, **keys)
        with own_cluster.if_needed(shared_run.testbed, job) as testbed:
            history = Trial(testbed, History(job=job, scenario="lifecycle"), ()).play(LIFECYCLE)
        assert not history.problems, history.output
        return "".join(each.text for each in history.of(e.Output) if each.actor == e.SUBJECT).splitlines()

    return play


@pytest.mark.long
def test_a_container_has_its_pods_variables_files_and_restart_policy(play):
    env = [
        {"name": "NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "MIB", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}},
        {"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "login", "key": "word"}}},
        {"name": "BOTH", "value": "$(NAME)-$(MIB)-$$(NAME)"},
    ]
    mounts = [
        {"name": "settings", "mountPath": "/etc/killpoint-test/a.conf", "subPath": "a.conf"},
        {"name": "scratch", "mountPath": "/tmp"},
    ]
    script = """
    [ -e /tmp/tried ] || { touch /tmp/tried; echo first; exit 3; }
    echo $BOTH $WORD `hostname` `cat /etc/killpoint-test/a.conf /tmp/from-init` `ls all.json`
    """
    container = {"env": env, "volumeMounts": mounts, "resources": {"limits": {"memory": "1Gi"}}}
    init = {"name": "init", "image": "shell", "args": ["echo init > /tmp/from-init"], "volumeMounts": mounts}
    volumes = [{"name": "settings", "configMap": {"name": "settings"}}, {"name": "scratch", "emptyDir": {}}]
    printed = play(
        """
        kubectl wait pod/worker --for=jsonpath=.status.phase=Succeeded --timeout=50s >/dev/null
        kubectl logs worker -c main --previous; kubectl logs worker -c main
        kubectl get pod worker -o jsonpath='{..lastState.terminated.exitCode}'
        """,
        manifest("ConfigMap", "settings", data={"a.conf": "set\n"}),
        manifest("Secret", "login", stringData={"word": "open"}),
        pod("worker", script, container, volumes=volumes, initContainers=[init], restartPolicy="OnFailure"),
    )
    assert printed == ["first", "worker-1024-$(NAME) open worker set init all.json", "3"]
    assert not Path("/etc/killpoint-test").exists()


@pytest.mark.long
def test_a_volume_hides_no_folder_that_the_environment_names(play, tmp_path_factory):
    machine = tmp_path_factory.mktemp("machine")
    for file in ("named/file", "tool/bin/file", "tool/lib/file", "other/file"):
        (machine / file).parent.mkdir(parents=True)
        (machine / file).touch()
    container = {"volumeMounts": [{"name": "scratch", "mountPath": str(machine)}]}
    volumes = [{"name": "scratch", "emptyDir": {}}]
    printed = play(
        """
        kubectl wait pod/worker --for=jsonpath=.status.phase=Succeeded --timeout=50s >/dev/null
        kubectl logs worker
        """,
        pod("worker", f"cd {machine}; find * -type f | sort", container, volumes=volumes),
        PLACES=f"{machine}/named:{machine}/tool/bin",
    )
    assert printed == ["named/file", "tool/bin/file", "tool/lib/file"]


@pytest.mark.long
def test_a_container_has_its_own_tmp_the_services_variables_and_a_termination_message(play, tmp_path):
    mark = Path("/tmp", f"killpoint-test-{secrets.token_hex(4)}")
    script = f"""
    touch {mark}
    until [ -e {tmp_path}/probed ]; do sleep 0.1; done
    echo $MY_WEB_SERVICE_PORT_HTTP $MY_WEB_PORT_80_TCP_PROTO > /dev/termination-log
    """
    probe = {"readinessProbe": {"exec": {"command": ["cp", str(mark), "probed"]}}}
    printed = play(
        """
        kubectl wait pod/worker --for=jsonpath=.status.phase=Succeeded --timeout=50s >/dev/null
        kubectl wait pod/failing --for=jsonpath=.status.phase=Failed --timeout=50s >/dev/null
        kubectl get pods worker failing -o jsonpath='{range .items[*]}{..terminated.message}{end}'
        """,
        manifest("Service", "my-web", spec={"ports": [{"name": "http", "port": 80}]}),
        pod("worker", script, probe),
        pod("failing", "echo last words; exit 1", {"terminationMessagePolicy": "FallbackToLogsOnError"}),
    )
    assert printed == ["80 tcp", "last words"]
    assert not mark.exists()


@pytest.mark.long
def test_pods_share_a_port_meet_through_services_and_cannot_leave(play):
    def server(name):
        container = {"volumeMounts": [{"name": "v", "mountPath": "/served"}]}
        container["readinessProbe"] = {"httpGet": {"path": "/who", "port": 8080}}
        who = {"path": "who", "fieldRef": {"fieldPath": "metadata.name"}}
        return pod(name, SERVE, container, volumes=[{"name": "v", "downwardAPI": {"items": [who]}}])

    printed = play(
        f"""
        kubectl wait pod/one pod/two --for=condition=Ready --timeout=50s >/dev/null
        kubectl wait endpoints/one endpoints/two --for=jsonpath='{{.subsets[0].addresses}}' >/dev/null 2>&1
        python -c "{FETCH}" http://one/who
        python -c "{FETCH}" http://two.{{namespace}}.svc:8080/who
        python -c "{LEAVE}"
        """,
        server("one"),
        server("two"),
        manifest(
            "Service", "one", spec={"selector": {"app": "one"}, "ports": [{"port": 80, "targetPort": 8080}]}
        ),
        manifest("Service", "two", spec={"selector": {"app": "two"}, "clusterIP": "None"}),
    )
    assert printed == ["one", "two", "101"]  # ENETUNREACH


@pytest.mark.long
def test_a_liveness_probe_restarts_a_container_and_hooks_frame_its_life(play, tmp_path):
    for name in ("alive", "started"):
        (tmp_path / name).touch()
    probe = {"httpGet": {"path": "/alive", "port": 8080}, "periodSeconds": 1, "failureThreshold": 2}
    hooks = {"postStart": "/started", "preStop": "/stopping"}
    lifecycle = {name: {"httpGet": {"path": path, "port": 8080}} for name, path in hooks.items()}
    container = {"livenessProbe": probe, "lifecycle": lifecycle}
    printed = play(
        """
        until grep -qs 'GET /alive.* 200' requests; do sleep 0.1; done
        rm alive
        kubectl wait pod/server --for=jsonpath={..restartCount}=1 --timeout=50s >/dev/null
        kubectl wait pod/server --for=condition=Ready --timeout=50s >/dev/null
        kubectl get pod server -o jsonpath='{..lastState.terminated.exitCode}'; echo
        kubectl delete pod server >/dev/null
        grep -o 'GET /st[a-z]*' requests
        """,
        pod("server", "exec python -m http.server 8080 2>>requests", container, restartPolicy="Always"),
    )
    assert printed == ["137", "GET /started", "GET /started", "GET /stopping"]


@pytest.mark.long
def test_a_driver_is_an_actor_whose_writes_are_steps(sweep, tmp_path):
    (tmp_path / "driver.sh").write_text("""
    kubectl create configmap results
    owner='{"apiVersion":"v1","kind":"Pod","name":"driver","uid":"'$OWN'"}'
    kubectl patch configmap results -p '{"metadata":{"ownerReferences":['$owner']}}'
    """)
    uid = {"name": "OWN", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}
    (tmp_path / "driver.json").write_text(json.dumps(pod("driver", "sh -e driver.sh", {"env": [uid]})))
    binding = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": "all"},
    }
    binding["roleRef"] = {"kind": "ClusterRole", "name": "cluster-admin"}
    binding["subjects"] = [{"kind": "ServiceAccount", "name": "default"}]
    (tmp_path / "rights.json").write_text(json.dumps(binding))
    keys = {"image": IMAGES, "setup": [tmp_path / "rights.json"], "faults": "kill-after@create:ConfigMap"}
    trials = sweep("kubectl create -f driver.json", checks="garbage-collection", **keys)
    assert findings(trials["clean"]) == set()
    assert findings(trials["kill-after-2"]) == {("garbage-collection", "results", "no-owner")}


def test_in_cluster_a_command_has_a_service_account_and_no_kubeconfig(sweep):
    script = """
    [ -z "$KUBECONFIG" ] && [ ! -e ~/.kube/config ] || exit 4
    [ "$(cat /var/run/secrets/kubernetes.io/serviceaccount/namespace)" = {namespace} ]
    kubectl run driver --image=busybox
    """
    trials = sweep(script, **{"in-cluster": True})
    assert [trial.verdict for trial in trials.values()] == ["pass"] * 3
