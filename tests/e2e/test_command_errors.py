"""Bad input and bad luck: one clear message, the Contract's status, no traceback and no process left."""

import http.server
import socket
import threading

import pytest
from command import killpoint

POD = "kubectl run driver --image=busybox"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run garbage-colection", "Did you mean 'garbage-collection'?"),
        ("run --defect no-rolback", "Did you mean 'no-rollback'?"),
        ("run --with volcan", "Did you mean 'volcano'?"),
        ("run --cluster cloud", "--cluster cloud"),
        ("run --settle -1", "--settle -1: expected a number above 0"),
        ("run --jobs 0", "'--jobs'"),
        ("run --program kueue", "expected NAME=PATH"),
        ("run --program kueue=missing", "not an executable file"),
        ("run --subject missing.yaml", "missing.yaml: No such file"),
        ("run --known-failures missing.yaml", "missing.yaml: No such file"),
        ("run --out /dev/null/out", "cannot write results"),
        ("sweep", "either after `--`, with --install or with --subject"),
        ("sweep -- no-such-program", "no such command on PATH"),
        ("sweep -- ./no-such-script", "there is no file"),
        ("sweep --faults kill-afer -- true", "Did you mean 'kill-after'?"),
        ("sweep --faults restart-scheduler=kueue -- true", "needs --with kueue"),
        ("sweep --checks placeholders -- true", "declares gang and watches-driver"),
        ("sweep --crd missing.yaml -- true", "missing.yaml: No such file"),
        ("replay nowhere clean", "report.json: No such file"),
    ],
)
def test_wrong_usage_is_refused_before_anything_starts(tmp_path, arguments, message):
    outcome = killpoint(tmp_path, *arguments.split())
    assert outcome.status == 2
    assert len(outcome.errors) == 1
    assert message in outcome.errors[0]
    assert not (tmp_path / "killpoint-runs").exists()


def test_a_bad_subject_file_is_named_with_its_line(tmp_path):
    (tmp_path / "subject.yaml").write_text("name: mine\njobs:\n  - comand: [sleep, '1']\n")
    outcome = killpoint(tmp_path, "run", "--subject", "subject.yaml")
    assert outcome.status == 2
    assert outcome.stderr == "killpoint: subject.yaml:3: unknown key 'comand'. Did you mean 'command'?\n"


def test_a_port_in_use(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        outcome = killpoint(tmp_path, "run", "--port", port)
    assert outcome.status == 3
    assert len(outcome.errors) == 1
    assert f"cannot use port {port}: Address already in use" in outcome.errors[0]
    assert outcome.report["complete"] is False


def test_a_failed_download(tmp_path):
    class Missing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Missing) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        env = {
            "KILLPOINT_CACHE": str(tmp_path / "cache"),
            "KILLPOINT_CONDA_CHANNEL": f"http://127.0.0.1:{mirror.server_port}/channel",
        }
        outcome = killpoint(tmp_path, "run", env=env)
        doctor = killpoint(tmp_path, "doctor", "--with", "none", env=env)
        mirror.shutdown()
    assert outcome.status == 3
    assert len(outcome.errors) == 1
    assert "cannot get kubectl" in outcome.errors[0]
    assert "--program kubectl=PATH" in outcome.errors[0]
    assert (doctor.status, doctor.stdout.count("missing")) == (3, 5)


@pytest.mark.parametrize(("script", "option"), [("true", "--patience"), ("kubectl get pods", "--timeout")])
def test_a_subject_that_hangs(tmp_path, tools, script, option):
    limits = ("--settle", 1, "--patience", 2, "--timeout", 2)
    outcome = killpoint(
        tmp_path, "sweep", *limits, "--", "sh", "-c", f"echo waiting; {script}; sleep 600", env=tools
    )
    assert outcome.status == 3
    [trial] = outcome.trials()
    assert trial["verdict"] == "inconclusive"
    assert f"for 2 s and was stopped. If it needs longer, raise {option}" in trial["reason"]
    assert "| waiting" in outcome.stdout


def test_a_scheduler_that_cannot_be_had_gives_no_full_answer_and_the_rest_runs(tmp_path, tools):
    (tmp_path / "subject.yaml").write_text(
        f"name: mine\njobs:\n- {{name: a, command: {POD}, with: none}}\n"
        f"- {{name: b, command: {POD}, with: kueue@0.1.0}}"
    )
    env = tools | {"GOPROXY": "off"}
    plain = killpoint(tmp_path, "run", "owner-references", "--subject", "subject.yaml", env=env)
    assert plain.status == 3
    assert len(plain.trials(job="a", verdict="pass")) == 3
    [skipped] = plain.trials(job="b")
    assert skipped["verdict"] == "skipped"
    assert "--program kueue=PATH" in skipped["reason"]
    assert "SKIPPED" in plain.stdout

    by_name = killpoint(tmp_path, "sweep", "--subject", "subject.yaml", "--with", "kueue", env=env)
    assert by_name.status == 3
    assert len(by_name.trials(job="a", verdict="pass")) == 3
