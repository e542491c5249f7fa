"""`killpoint cluster`, on the local cluster."""

import signal
from pathlib import Path

import pytest
from command import Command, at, killpoint, until
from kind_support import items, kubectl

LEAK = "kubectl create configmap settings; kubectl run driver --image=busybox"
SWEEP = ("sweep", "--settle", "0.5", "--faults", "kill-after@1", "--", "sh", "-ec")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("kept")


@pytest.fixture(scope="module")
def env(home, tools):
    return tools | {"KILLPOINT_STATE": str(home / "state")}


@pytest.fixture(scope="module")
def kept(home, env):
    """Its kubeconfig."""
    up = Command(home, "cluster", "up", env=env)
    try:
        outcome = up.finish(keeps=True)
        assert outcome.status == 0
        assert outcome.stdout.startswith("local: up (kubernetes 1.34.3")
        yield Path(outcome.stdout.partition("KUBECONFIG=")[2].strip())
    finally:
        down = Command(home, "cluster", "down", env=env).finish(keeps=True)
    assert down.stdout == "local: down\n"
    until(lambda: not up.descendants())
    assert not list(up.scratch.glob("killpoint-*"))
    assert not (home / "state" / "kept-local").exists()


def test_a_run_uses_it_and_leaves_it_up_and_empty(kept, env, tmp_path):
    def has_no_namespace_of_ours():
        return "namespace/kp-" not in kubectl(kept, "get", "namespaces", "-o=name")

    outcome = killpoint(tmp_path, *SWEEP, LEAK, env=env)
    assert outcome.faults(verdict="fail") == {"clean"} | at("kill-after", 1)
    until(has_no_namespace_of_ours)
    assert items(kept, "configmaps", "--all-namespaces", "--field-selector=metadata.name=settings") == []
    assert killpoint(tmp_path, "cluster", "status", env=env).status == 0
    assert kept.stat().st_mode & 0o077 == 0

    again = killpoint(tmp_path, "replay", "--keep", "killpoint-runs/latest", "kill-after-1", env=env)
    assert again.status == 1
    namespace = again.stdout.partition("--namespace ")[2].split()[0]
    assert kubectl(kept, "get", "configmap", "settings", "-n", namespace, "-o=name") == "configmap/settings\n"
    assert killpoint(tmp_path, *SWEEP, "kubectl run driver --image=busybox", env=env).status == 0
    until(has_no_namespace_of_ours)


def test_the_next_run_removes_what_a_killed_one_left(kept, env, tmp_path):
    script = "kubectl create priorityclass left --value=1; touch made; sleep 600"
    command = Command(tmp_path, *SWEEP, script, env=env)
    until((tmp_path / "made").exists)
    command.process.send_signal(signal.SIGKILL)
    until(lambda: not command.descendants())
    command.finish()
    assert kubectl(kept, "get", "priorityclass", "left", "-o=name")
    assert killpoint(tmp_path, *SWEEP, "kubectl run driver --image=busybox", env=env).status == 0
    assert kubectl(kept, "get", "priorityclass", "left", "--ignore-not-found") == ""


def test_other_options_do_not_replace_it(kept, env, tmp_path):
    outcome = killpoint(tmp_path, "cluster", "up", "--kubernetes", "1.33", env=env)
    assert outcome.status == 2
    assert "already kept" in outcome.errors[0]
    assert items(kept, "nodes")


def test_with_nothing_kept(tmp_path):
    assert killpoint(tmp_path, "cluster", "status").status == 3
    assert killpoint(tmp_path, "cluster", "down").stdout == "no cluster is kept\n"


def test_a_users_cluster_is_never_taken_down(kept, tmp_path):
    outcome = killpoint(tmp_path, "cluster", "down", "--cluster", kept)
    assert outcome.status == 2
    assert "never starts or deletes one of yours" in outcome.errors[0]
    assert items(kept, "nodes")
