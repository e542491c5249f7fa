"""What `docker` is asked for. A script stands in for it, since one machine has only one version."""

import os

import pytest

from killpoint.base.errors import KillpointError
from killpoint.process import docker

SCRIPT = """#!/bin/sh
case "$*" in
  version*) echo 'WARNING: an old plugin' >&2; echo "$API" ;;
  'image inspect'*) echo linux/arm64 ;;
  *missing) echo 'No such image' >&2; exit 1 ;;
  *) echo "$*" >"$0.asked" ;;
esac
"""


@pytest.fixture
def asked(tmp_path, monkeypatch):
    (tmp_path / "docker").write_text(SCRIPT)
    (tmp_path / "docker").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return tmp_path / "docker.asked"


@pytest.mark.parametrize(("api", "platform"), [("1.47", ""), ("1.48", " --platform=linux/arm64")])
def test_one_platform_is_saved_where_docker_can(asked, tmp_path, monkeypatch, api, platform):
    monkeypatch.setenv("API", api)
    docker.save("app:1", archive := tmp_path / "image.tar")
    assert asked.read_text() == f"image save --output={archive}{platform} app:1\n"


def test_dockers_error_is_quoted(asked, tmp_path, monkeypatch):
    monkeypatch.setenv("API", "1.52")
    with pytest.raises(KillpointError, match="could not save the image missing: No such image"):
        docker.save("missing", tmp_path / "image.tar")
