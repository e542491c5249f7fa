"""An operator swept on kind as it is shipped, with its real image. It is the one of `test_install.py`."""

import json
import signal
import sys
from pathlib import Path

import kind_support
import pytest
import yaml
from command import Command, killpoint, until
from kind_support import docker, items, pack_script

from killpoint.install import helm

pytestmark = [
    pytest.mark.slow,
    pytest.mark.kind,
    pytest.mark.skipif(not kind_support.has_engine(), reason="Docker does not answer"),
]

SHIPPED = Path(__file__).parents[1] / "support" / "shipped"
CHART = ("--install", SHIPPED / "chart")
QUICK = ("--apply", SHIPPED / "task.yaml", "--settle", 2, "--patience", 2)
AT_POD = ("--faults", "kill-after@2")
KINDS = "all,crd,secrets,configmaps,roles,rolebindings,mutatingwebhookconfigurations"


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    images = [
        pack_script(folder / "tasks", "example.com/tasks:1", SHIPPED / "manager.py"),
        kind_support.derive("example.com/migrate:1", 'CMD ["true"]'),
        kind_support.derive("example.com/sidecar:1", 'CMD ["sleep", "3600"]'),
        kind_support.derive("example.com/broken:1", 'ENTRYPOINT ["sh", "-c", "echo no such flag; exit 2"]'),
    ]
    (folder / "kind.yaml").write_text(kind_support.ONE_NODE)
    more = ["--kind-config", folder / "kind.yaml", *(f"--kind-load={image}" for image in images)]
    yield from kind_support.kept_cluster(folder, more=more)


def contents(env):
    """What the cluster holds, and the rules that lead a node's pods to a proxy."""
    found = items(Path(env["KILLPOINT_STATE"], "kept-kind", "kubeconfig"), KINDS, "--all-namespaces")
    nodes = docker("ps", "--quiet", "--filter=label=io.x-k8s.kind.cluster").split()
    rules = [docker("exec", node, "iptables", "-t", "nat", "-S", "PREROUTING") for node in nodes]
    names = {(obj["kind"], obj["metadata"]["name"]) for obj in found}
    return names, [rule for rule in rules if "DNAT" in rule]


def lives(outcome, trial):
    run = outcome.folder / "killpoint-runs" / "latest"
    events = json.loads((run / outcome.trials(id=trial)[0]["history"]).read_text())["events"]
    return [(e["type"], e["actor"]) for e in events if e["type"] in ("start", "exit")]


def verdicts(outcome):
    return {t["id"]: (t["verdict"], sorted(v["cause"] for v in t["violations"])) for t in outcome.trials()}


def rendered(folder, *settings):
    rendering = ["template", "tasks", str(SHIPPED / "chart"), "--include-crds", "--no-hooks", *settings]
    (folder / "tasks.yaml").write_text(helm.run(rendering, folder).output)
    return folder / "tasks.yaml"


def test_only_the_container_that_wrote_is_killed_and_the_cluster_is_left_as_it_was(env, tmp_path):
    before = contents(env)
    outcome = killpoint(tmp_path, "sweep", "--cluster", "kind", *CHART, *QUICK, *AT_POD, env=env)
    assert (outcome.status, outcome.faults()) == (0, {"clean", "kill-after@2"})
    assert lives(outcome, "kill-after-2")[3:] == [("exit", "tasks/controller"), ("start", "tasks/controller")]
    until(lambda: contents(env) == before)


def test_a_missing_right_is_found_and_quoted_as_on_the_local_cluster(env, tmp_path):
    sweep = ("sweep", "--install", rendered(tmp_path, "--set=podVerbs={get,create}"), *QUICK, *AT_POD)
    local = verdicts(
        killpoint(tmp_path, *sweep, "--image", f"example.com/tasks:*={sys.executable} {SHIPPED}/manager.py")
    )
    outcome = killpoint(tmp_path, *sweep, "--cluster", "kind", env=env)
    assert (outcome.status, outcome.findings()) == (1, {("finalizer-stuck", "Task/pi")})
    refusal = 'User "system:serviceaccount:default:tasks" cannot delete resource "pods"'
    assert refusal in outcome.report["findings"][0]["violation"]["message"]
    assert verdicts(outcome) == local


def test_a_conversion_webhook_on_the_nodes_network_in_a_namespace_of_its_own(env, tmp_path):
    manifest, before = rendered(tmp_path, "--namespace=operators"), contents(env)
    found = {obj["kind"]: obj for obj in yaml.safe_load_all(manifest.read_text())}
    crd = found.pop("CustomResourceDefinition")
    for obj in found.values():
        obj["metadata"] |= {} if "Webhook" in obj["kind"] else {"namespace": "operators"}
    pod = found["Deployment"]["spec"]["template"]["spec"]
    pod |= {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}
    [served] = crd["spec"]["versions"]
    crd["spec"]["versions"] = [served | {"storage": False}, served | {"name": "v1alpha1"}]
    hook = {"clientConfig": {"service": {"name": "tasks", "namespace": "operators"}}}
    crd["spec"]["conversion"] = {
        "strategy": "Webhook",
        "webhook": hook | {"conversionReviewVersions": ["v1"]},
    }
    crd["metadata"]["annotations"] = {"cert-manager.io/inject-ca-from": "operators/tasks"}
    manifest.write_text(yaml.safe_dump_all([crd, *found.values()]))
    options = ("--install", manifest, *QUICK, "--faults", "sigterm@2")
    outcome = killpoint(tmp_path, "sweep", "--cluster", "kind", *options, env=env)
    assert (outcome.status, outcome.faults()) == (0, {"clean", "sigterm@2"})
    assert lives(outcome, "sigterm-2")[3:] == [("exit", "tasks/controller"), ("start", "tasks/controller")]
    until(lambda: contents(env) == before)


def test_an_operator_that_cannot_start_is_named_with_its_output(env, tmp_path):
    manifest = rendered(tmp_path)
    manifest.write_text(manifest.read_text().replace("example.com/sidecar:1", "example.com/broken:1"))
    outcome = killpoint(tmp_path, "sweep", "--cluster", "kind", "--install", manifest, *QUICK, env=env)
    [clean] = outcome.trials()
    assert (outcome.status, "keeps exiting" in clean["reason"]) == (3, True)
    assert "[the container tasks/metrics]\nno such flag" in clean["output"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_leaves_nothing_in_a_kept_cluster(env, tmp_path, number):
    before, config = contents(env), Path(env["KILLPOINT_STATE"], "kept-kind", "kubeconfig")
    command = Command(tmp_path, "sweep", "--cluster", "kind", *CHART, *QUICK, env=env)
    until(lambda: "pi" in [pod["metadata"]["name"] for pod in items(config, "pods")], 180)
    command.process.send_signal(number)
    command.process.wait()
    until(lambda: not command.descendants())
    command.finish()
    if number == signal.SIGKILL:  # the next command tidies up
        assert killpoint(tmp_path, "cluster", "up", "--cluster", "kind", env=env).status == 0
    until(lambda: contents(env) == before)
