"""The pinned Helm, beside a user's own Helm settings."""

import functools
import http.server
import json
import threading

import pytest

from killpoint.install import helm
from killpoint.schedulers import charted


@pytest.fixture
def repository(tmp_path):
    """The URL of a chart repository with the chart `demo`."""
    (templates := tmp_path / "demo" / "templates").mkdir(parents=True)
    (templates.parent / "Chart.yaml").write_text("{apiVersion: v2, name: demo, version: 1.0.0}")
    (templates / "a.yaml").write_text("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: from-the-chart}")
    served, home = tmp_path / "served", tmp_path / "packager"
    assert helm.run(["package", str(templates.parent), f"--destination={served}"], home).ok
    assert helm.run(["repo", "index", str(served)], home).ok
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("variable", "path"),
    [
        ("XDG_CONFIG_HOME", ""),
        ("HELM_CONFIG_HOME", "helm"),
        ("HELM_REPOSITORY_CONFIG", "helm/repositories.yaml"),
    ],
)
def test_a_chart_is_fetched_though_the_user_has_a_repository(
    repository, tmp_path, monkeypatch, variable, path
):
    (config := tmp_path / "user" / "helm").mkdir(parents=True)
    theirs = {"repositories": [{"name": "theirs", "url": f"{repository}/theirs"}]}
    (config / "repositories.yaml").write_text(json.dumps(theirs))
    monkeypatch.setenv(variable, str(config.parent / path))
    source = charted.from_repository("demo", repository)("1.0.0")
    outcome = helm.run(["template", "demo", *source], tmp_path / "home")
    assert "from-the-chart" in outcome.output


def test_every_path_of_helms_is_in_its_own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_PLUGINS", "/users/plugins")
    monkeypatch.setenv("HELM_KUBECONTEXT", "production")
    settings = dict(line.split("=", 1) for line in helm.run(["env"], tmp_path).output.splitlines())
    assert settings["HELM_KUBECONTEXT"] == '""'
    paths = [value for name, value in settings.items() if value.startswith('"/') and name != "HELM_BIN"]
    assert len(paths) >= 7
    assert [path for path in paths if not path.startswith(f'"{tmp_path}/')] == []
