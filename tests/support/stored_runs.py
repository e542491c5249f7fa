"""A stored run to work on, and the commands that need no cluster, called in this process."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from command import Outcome

from killpoint import cli

STORED = Path(__file__).parents[1] / "stored"
V1 = STORED / "v1"
RELEASED = [STORED / "0.1.0-client", STORED / "0.1.0-operator"]


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(V1, tmp_path / "run")


@pytest.fixture
def call(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["killpoint", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        stdout, stderr = capsys.readouterr()
        assert "Traceback" not in stderr, stderr
        return Outcome(exit.value.code, stdout, stderr, tmp_path)

    return call


def history(run, trial="kill-after-2"):
    return next((run / "histories").glob(f"{trial}.*"))


def edit(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
