"""A subject finds the trial's kubeconfig in its home, and the rest of that home as it is."""

import subprocess
import sys

import pytest
from command import until

from killpoint.actors.runner import CommandRunner
from killpoint.model.job import Job

HAS_NAMESPACES = subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode == 0


@pytest.fixture(params=["", "1"], ids=["as the host allows", "with no namespace"])
def home(request, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("KILLPOINT_NO_NAMESPACE", request.param)
    return home


def run(folder, *command, starts=1):
    runner = CommandRunner(Job(subject="a", name="a", folder=folder, command=list(command)), str)
    for number in range(starts):
        (folder / "kubeconfig").write_text(f"trial {number}\n")
        runner.start({"kubeconfig": str(folder / "kubeconfig")})
        until(lambda: not runner.alive())
    return runner.close()


def test_each_start_finds_the_trials_file_and_the_users_is_untouched(home, tmp_path):
    (home / ".kube").mkdir()
    (home / ".kube/config").write_text("production")
    script = "cat ~/.kube/config; rm ~/.kube/config; echo mine > ~/.kube/config; mkdir -p ~/.kube/cache"
    assert run(tmp_path, "sh", "-c", script, starts=2) == "trial 0\ntrial 1\n"
    assert {path.name: path.read_text() for path in (home / ".kube").iterdir()} == {"config": "production"}


def test_the_rest_is_read_and_written_as_usual(home, tmp_path):
    (home / "old").mkdir()
    (home / ".settings").write_text("before\n")
    script = """cd; cat .kube/config .settings; echo a > old/a; echo b >> b; mkdir -p new; echo c > new/c
        echo after > draft; mv draft .settings"""
    assert run(tmp_path, "sh", "-ec", script, starts=2) == "trial 0\nbefore\ntrial 1\nafter\n"
    found = {str(path.relative_to(home)): path.read_text() for path in home.rglob("*") if path.is_file()}
    assert found == {".settings": "after\n", "old/a": "a\n", "b": "b\nb\n", "new/c": "c\n"}


def test_a_home_with_no_kube_folder_is_left_with_none(home, tmp_path):
    script = f"""
from pathlib import Path
from killpoint.actors.home import Home
Home().enter({{"HOME": {str(home)!r}}}, Path("kubeconfig"))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(home.iterdir())


@pytest.mark.skipif(not HAS_NAMESPACES, reason="this host allows no mount namespace")
def test_a_program_that_goes_by_its_account_finds_it_too(tmp_path, monkeypatch):
    (account := tmp_path / "account").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("killpoint.actors.home._account_home", lambda: account)
    assert run(tmp_path, "cat", str(account / ".kube/config")) == "trial 0\n"
    assert not (account / ".kube/config").exists()
