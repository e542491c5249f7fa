"""A subject that is an image, on the local cluster."""

import json
import signal

import kind_support
import pytest
from command import Command, at, until
from kind_support import docker

from killpoint import programs
from killpoint.actors.containers import ContainerRunner
from killpoint.model.job import Job
from killpoint.results.store import Store

pytestmark = [
    pytest.mark.kind,
    pytest.mark.skipif(not kind_support.has_engine(), reason="Docker does not answer"),
]

CLIENT = """
[ "${WHERE:?}" = "$(kubectl config view --minify -o 'jsonpath={..namespace}')" ]
kubectl create configmap settings
uid=$(kubectl run driver --image=busybox -o jsonpath={.metadata.uid})
owner='{"apiVersion":"v1","kind":"Pod","name":"driver","uid":"'$uid'"}'
kubectl patch configmap settings -p '{"metadata":{"ownerReferences":['$owner']}}'
"""


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image") / "context"
    return kind_support.pack(
        folder, "killpoint-test/client", programs.find("kubectl"), "/bin/kubectl", "USER 185"
    )


def sweep(folder, **job):
    folder.chmod(0o755)
    (folder / "subject.json").write_text(json.dumps({"name": "client", "jobs": [job]}))
    return Command(folder, "sweep", "--subject", "subject.json", "--settle", "1")


def containers():
    return docker("ps", "--all", "--quiet", "--filter=label=killpoint.dev/trial")


def test_its_leak_is_found_at_exactly_its_steps(image, tmp_path):
    (tmp_path / "client.sh").write_text(CLIENT)
    command = "sh -e /killpoint/files/client.sh"
    outcome = sweep(tmp_path, image=image, command=command, env={"WHERE": "{namespace}"}).finish()
    assert outcome.faults(verdict="fail") == at("kill-after", 1, 2) | at("kill-before", 2, 3)
    assert len(outcome.trials(verdict="pass")) == 3
    history = Store(tmp_path / "killpoint-runs/latest").history(
        outcome.trials(id="kill-after-2")[0]["history"]
    )
    assert [(exit.code, exit.killed) for exit in history.exits] == [(137, True)]
    assert "configmap/settings created" in history.output
    assert not containers()


def test_its_runner_tells_its_life_and_its_output(image, tmp_path):
    (tmp_path / "config").touch()
    command = ["sh", "-c", "echo working; sleep 600"]
    runner = ContainerRunner(Job(subject="a", name="a", folder=tmp_path, image=image, command=command))
    assert (runner.alive(), runner.output()) == (False, "")
    runner.start({"kubeconfig": str(tmp_path / "config")})
    until(runner.output)
    assert runner.alive()
    runner.kill()
    assert (runner.alive(), runner.poll(), runner.output()) == (False, 137, "working\n")
    runner.close()
    assert not containers()


def test_its_container_goes_when_killpoint_is_killed(image, tmp_path):
    command = sweep(tmp_path, image=image, command="sleep 600")
    until(containers)
    command.process.send_signal(signal.SIGKILL)
    until(lambda: not command.descendants())
    command.finish()
    assert not containers()


@pytest.mark.parametrize(
    ("job", "status", "message"),
    [
        ({"image": "localhost:1/client"}, 3, "cannot pull the image localhost:1/client"),
        ({"command": "submit"}, 2, "executable file not found"),
    ],
)
def test_one_that_cannot_run(image, tmp_path, job, status, message):
    outcome = sweep(tmp_path, **{"image": image} | job).finish()
    assert outcome.status == status
    [error] = outcome.errors
    assert message in error
    assert not containers()
