"""Real kind clusters. The slow tests compare their verdicts with the local cluster's."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kind_support
import pytest
from command import Command, at, killpoint, until
from kind_support import NODE, ONE_NODE, docker, items, kept_cluster, kubectl

from killpoint import programs
from killpoint.clusters.kind import KindCluster
from killpoint.clusters.login import Login
from killpoint.clusters.site import Site
from killpoint.kube import objects
from killpoint.model.events import Evidence
from killpoint.results.store import Store
from killpoint.schedulers.deployed import Deployed

pytestmark = [
    pytest.mark.kind,
    pytest.mark.skipif(not kind_support.has_engine(), reason="Docker does not answer"),
]


def history(outcome, trial):
    return Store(outcome.folder / "killpoint-runs" / "latest").history(trial["history"])


def stages(history):
    """What a client sees of its one pod, in order."""

    def stage(status):
        states = [name for container in status.get("containerStatuses", ()) for name in container["state"]]
        holding = sorted(c["type"] for c in status.get("conditions", ()) if c["status"] == "True")
        return status["phase"], *states, *holding, "podIP" in status and "running" in states

    return list(
        dict.fromkeys(stage(v.object["status"]) for v in history.versions if objects.is_pod(v.object))
    )


def verdicts(outcome):
    return {
        trial["id"]: (trial["verdict"], sorted({v["cause"] for v in trial["violations"]}))
        for trial in outcome.reference()
    }


class TestSmoke:
    @pytest.fixture(scope="class")
    @classmethod
    def env(cls, tmp_path_factory):
        yield from kept_cluster(tmp_path_factory.mktemp("smoke"), "volcano")

    def test_the_podgroup_leak_is_found_and_the_evidence_is_saved(self, env, tmp_path):
        defect = ("--defect", "podgroup-before-owner", "--only", "submit-volcano", "--settle", "3")
        outcome = killpoint(tmp_path, "run", "owner-references", *defect, "--cluster", "kind", env=env)
        assert outcome.report["environment"]["cluster"] == "kind"
        assert outcome.report["environment"]["components"]["volcano"] == programs.version("volcano")
        assert outcome.faults(verdict="fail") == at("kill-after", 1, 2) | at("kill-before", 2, 3)
        assert not outcome.trials(verdict="inconclusive")
        logs = {path.name: path.read_text() for path in (tmp_path / "killpoint-runs/latest/logs").iterdir()}
        assert "Scheduler completes" in next(
            text for name, text in logs.items() if "volcano-scheduler" in name
        )
        assert "PodGroup pi:" in logs["events.log"]  # the driver may be deleted before it has an event

    def test_a_pod_really_runs_through_the_simulated_stages_and_its_log_is_kept(self, env, tools, tmp_path):
        script = """
        kubectl run driver --image=busybox --image-pull-policy=IfNotPresent \\
          --overrides='{"spec":{"terminationGracePeriodSeconds":1}}' -- sh -c 'echo hello; exec sleep 600'
        kubectl wait --for=condition=Ready pod/driver --timeout=90s
        """
        options = ("--cluster", "kind", "--faults", "kill-before", "--timeout", "120")
        outcome = killpoint(tmp_path, "sweep", *options, "--", "sh", "-ec", script, env=env | tools)
        assert outcome.status == 0
        clean = history(outcome, outcome.trials(id="clean")[0])
        evidence = {each.source: each.text for each in clean.of(Evidence)}
        assert "Scheduled Pod driver" in evidence.pop("Events")
        assert evidence == {"driver.driver": "hello\n"}

        local = killpoint(tmp_path, "sweep", *options[2:], "--", "sh", "-ec", script, env=tools)
        assert stages(history(local, local.trials(id="clean")[0])) == stages(clean)

    def test_a_restart_kills_the_schedulers_pod_unless_the_cluster_is_the_users(self, env, tmp_path):
        config = Path(env["KILLPOINT_STATE"], "kept-kind", "kubeconfig")

        def pods():
            return {pod["metadata"]["uid"] for pod in items(config, "pods", "-n", "volcano-system")}

        client = (
            "killpoint-reference",
            "submit",
            "--name",
            "pi",
            "--scheduler",
            "volcano",
            "--queue",
            "{queue}",
        )
        faults = ("--faults", "fail-pod=root@5,restart-scheduler=volcano@2", "--with", "volcano")
        assert (
            killpoint(tmp_path, "cluster", "up", "--cluster", "kind", "--with", "volcano", env=env).status
            == 0
        )
        before = pods()
        outcome = killpoint(tmp_path, "sweep", "--cluster", "kind", *faults, "--", *client, env=env)
        assert outcome.faults(verdict="pass") == {"clean", "fail-pod@5", "restart-scheduler@2"}
        assert len(pods() - before) == len(before) == 2

        # As the user's own cluster, with kind's client certificate: its scheduler is found and left alone.
        before = pods()
        outcome = killpoint(tmp_path, "sweep", "--cluster", config, *faults, "--", *client)
        assert "--restart-schedulers" in outcome.trials(verdict="skipped")[0]["reason"]
        assert outcome.report["environment"]["components"]["volcano"] == programs.version("volcano")
        assert pods() == before

    def test_a_scheduler_whose_image_arrives_after_a_failed_pull_becomes_ready(self, env, tmp_path):
        state = Path(env["KILLPOINT_STATE"], "kept-kind")
        cluster = KindCluster(Site(cluster="kind"))
        cluster.kind_name = json.loads((state / "cluster.json").read_text())["site"]["kind_name"]
        cluster.kubeconfig, cluster.folder = state / "kubeconfig", tmp_path
        cluster.api = Login(cluster.kubeconfig, None, tmp_path).api
        image, host = "localhost:1/late:1", Deployed("late", ["app=late"], cluster)
        kubectl(cluster.kubeconfig, "create", "deployment", "late", f"--image={image}", "--", "sleep", "600")
        with ThreadPoolExecutor() as pool:
            installing = pool.submit(host.install)
            until(lambda: any(map(objects.pull_failure, host.pods())))
            docker("tag", "busybox", image)
            cluster.load(image)
            installing.result()
        assert objects.holds(host.pods()[0], "Ready")
        kubectl(cluster.kubeconfig, "delete", "deployment", "late")
        docker("image", "rm", image)
        cluster.api.close()

    def test_a_name_that_is_taken_is_left_alone(self, env, tmp_path):
        record = json.loads(Path(env["KILLPOINT_STATE"], "kept-kind", "cluster.json").read_text())
        before = docker("ps", "--quiet")
        outcome = killpoint(tmp_path, "run", "--cluster", "kind", "--kind-name", record["site"]["kind_name"])
        assert outcome.status == 2
        assert "already a kind cluster named" in outcome.errors[0]
        assert "--cluster local" in outcome.errors[0]

        # A record of an earlier cluster of that name gives no right to delete this one.
        (stale := tmp_path / "state" / "kept-kind").mkdir(parents=True)
        (stale / "cluster.json").write_text(json.dumps(record | {"containers": ["0" * 64]}))
        down = killpoint(tmp_path, "cluster", "down", env={"KILLPOINT_STATE": str(stale.parent)})
        assert down.stdout == "no cluster is kept\n"
        assert docker("ps", "--quiet") == before


def test_a_node_image_that_cannot_be_pulled(tmp_path):
    outcome = killpoint(tmp_path, "run", "--cluster", "kind", "--kind-image", "localhost:1/node")
    assert outcome.status == 3
    assert "cannot pull the image localhost:1/node" in outcome.errors[0]
    assert "--cluster local" in outcome.errors[0]


@pytest.mark.slow
def test_a_cluster_of_the_runs_own_goes_with_it_however_it_ends(tmp_path):
    """The scheduler's image cannot be pulled, nor can the job's."""
    (tmp_path / "kind.yaml").write_text(ONE_NODE)
    before = docker("ps", "--all", "--quiet")
    own = ("--cluster", "kind", *NODE, "--kind-config", "kind.yaml")
    images = [f"--image={name}=localhost:1/{name}:1" for name in ("volcano", "volcano-controller-manager")]
    chart = ["--chart", f"volcano={path}"] if (path := kind_support.chart("volcano")) else []
    (tmp_path / "subject.yaml").write_text(
        "{name: a, jobs: [{command: killpoint-reference submit --name pi --watch --image localhost:1/job,"
        " with: none, features: &f [gang, watches-driver]}, {command: 'true', with: volcano, features: *f}]}"
    )
    outcome = killpoint(tmp_path, "run", "placeholders", "--subject", "subject.yaml", *own, *images, *chart)
    assert outcome.status == 3
    for verdict, image in (("inconclusive", ""), ("skipped", "localhost:1/volcano")):
        assert f"cannot pull its image {image}" in (reason := outcome.trials(verdict=verdict)[0]["reason"])
        assert "--cluster local" in reason
    assert docker("ps", "--all", "--quiet") == before

    command = Command(tmp_path, "run", *own)
    until(lambda: docker("ps", "--quiet") != before)
    command.process.send_signal(signal.SIGKILL)
    until(lambda: not command.descendants())
    command.finish()
    assert docker("ps", "--all", "--quiet") == before


@pytest.mark.slow
class TestSameVerdicts:
    @pytest.fixture(scope="class")
    @classmethod
    def env(cls, tmp_path_factory):
        yield from kept_cluster(tmp_path_factory.mktemp("all"), "volcano", "yunikorn", "kueue")

    def both(self, folder, env, *arguments):
        for name in ("local", "kind"):
            (folder / name).mkdir()
        on_kind = killpoint(folder / "kind", "run", *arguments, "--cluster", "kind", env=env)
        assert not on_kind.trials(verdict="inconclusive")
        local = killpoint(folder / "local", "run", *arguments)
        ids = [
            {trial["id"] for trial in run.trials(subject="killpoint-reference")} for run in (on_kind, local)
        ]
        assert ids[0] == ids[1]
        assert verdicts(on_kind) | verdicts(local) == verdicts(local) | verdicts(on_kind)
        assert on_kind.status == local.status
        return on_kind

    @pytest.mark.parametrize(
        "suites",
        [
            "placeholders",
            "flavor-persistence",
            "recovery-order --only operator-default",
            "owner-references garbage-collection",
        ],
    )
    def test_the_reference_passes(self, env, tmp_path, suites):
        outcome = self.both(tmp_path, env, *suites.split())
        assert outcome.status == 0
        assert {verdict for verdict, _ in verdicts(outcome).values()} == {"pass"}
        for trial in outcome.trials(scenario="driver-fails", faults=[]):
            pods = [v.object for v in history(outcome, trial).versions if v.object["kind"] == "Pod"]
            driver = [pod for pod in pods if pod["metadata"]["name"] == "pi-driver"][-1]
            [container] = driver["status"]["containerStatuses"]
            assert container["containerID"].startswith("containerd://")
            assert container["state"]["terminated"]["exitCode"] != 0

    @pytest.mark.parametrize(
        ("defect", "suite", "job"),
        [
            ("no-rollback", "garbage-collection", "submit-default"),
            ("podgroup-before-owner", "garbage-collection", "submit-volcano"),
            ("placeholders-until-timeout", "placeholders", "submit-yunikorn"),
            ("recover-in-list-order", "recovery-order", "operator-default"),
            ("flavors-dropped-with-label", "flavor-persistence", "operator-kueue-cluster"),
        ],
    )
    def test_each_defect_fails(self, env, tmp_path, defect, suite, job):
        assert self.both(tmp_path, env, suite, "--defect", defect, "--only", job).status == 1
