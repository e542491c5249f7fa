"""The pytest plugin, alone and under pytest-xdist."""

import json
import re

import pytest
from command import killpoint

import killpoint as api


def pytest_on(folder, source, *options):
    (folder / "test_it.py").write_text("import pytest, sys\n" + source)
    return killpoint(folder, *options, program="pytest")


def test_a_project_that_does_not_use_it_loads_and_starts_nothing(tmp_path):
    loaded = "sorted(name for name in sys.modules if name.startswith('killpoint.'))"
    own = ("base", "base.errors", "config", "config.site_options", "pytest_plugin")
    own += ("pytest_plugin.output", "pytest_plugin.plugin")
    source = f"def test_it(): assert {loaded} == {[f'killpoint.{name}' for name in own]}"
    assert pytest_on(tmp_path, source).status == 0
    assert not (tmp_path / "killpoint-runs").exists()


@pytest.mark.parametrize(
    ("marker", "call", "message"),
    [
        ("'s', comand='true'", "", "unknown key 'comand'. Did you mean 'command'?"),
        ("'s', command='true', needs='flavours'", "", "Did you mean 'flavors'?"),
        ("'s', subject='none.yaml'", "", "none.yaml: No such file"),
        ("command='true'", "", "needs the name of a suite"),
        ("'s', command='true'", "'lifecyle'", "Did you mean 'lifecycle'?"),
        ("'s', command='true'", "'lifecycle'", "unknown check 's'"),
    ],
)
def test_a_mistake_is_named(tmp_path, marker, call, message):
    outcome = pytest_on(
        tmp_path, f"@pytest.mark.killpoint({marker})\ndef test_it(killpoint): killpoint.sweep({call})"
    )
    assert outcome.status == 2
    assert message in outcome.stdout + outcome.stderr


def test_an_extension_cannot_replace_a_check_or_a_fault():
    for register, name in ((api.check, "garbage-collection"), (api.fault, "kill-after")):
        with pytest.raises(ValueError, match="already"):
            register(name)


def test_a_users_check_with_an_unmet_premise_and_a_fault_that_refuses(sweep):
    @api.check("test-has-pods")
    def has_pods(record):
        if not record.settled:
            raise api.Inconclusive("nothing was made")
        return [(obj, "remains") for obj in record.remaining]

    api.fault("test-teapot")(lambda stage: 418)
    api.fault("test-broken")(lambda stage: 1 / 0)
    trials = sweep(
        "kubectl run driver --image=busybox", faults="test-teapot,test-broken", checks="test-has-pods"
    )
    assert "could not be done at step 1: ZeroDivisionError" in trials["test-broken-1"].reason
    assert trials["clean"].verdict == "pass"
    assert trials["test-teapot-1"].reason == "test-has-pods: nothing was made"
    assert "refused by killpoint" in trials["test-teapot-1"].output


@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=["alone", "xdist"])
@pytest.mark.parametrize(
    ("call", "option", "status", "message"),
    [
        ("", "--killpoint-jobs=0", 2, "--killpoint-jobs"),
        ("'lifecyle'", "--killpoint-jobs=1", 2, "unknown scenario 'lifecyle'"),
        ("", "--killpoint-program=etcd=/bin/false", 3, "etcd"),
    ],
    ids=["in-collecting", "in-a-test", "no-cluster"],
)
def test_an_error_of_the_run_keeps_its_status_and_message(tmp_path, workers, call, option, status, message):
    test = "@pytest.mark.killpoint('s', command='true')\ndef test_{}(killpoint): {}\n"
    source = test.format("first", f"killpoint.sweep({call})") + test.format("last", "open('went-on', 'w')")
    outcome = pytest_on(tmp_path, source, option, *workers)
    assert outcome.status == status
    assert re.search(f"killpoint: .*{message}", outcome.stdout)
    assert not re.search("INTERNALERROR|crashed", outcome.stdout + outcome.stderr)
    assert not (tmp_path / "went-on").exists()
    reports = [json.loads(file.read_text()) for file in tmp_path.glob("killpoint-runs/*/report.json")]
    assert not any(report["complete"] for report in reports)


def test_under_xdist_the_summary_has_the_findings_and_an_error_spoils_a_pass(tmp_path, tools):
    (tmp_path / "known.yaml").write_text("known: [{cause: no-owner, alias: ConfigMap/left, reason: old}]")
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        "@pytest.mark.killpoint('s', command='sh -c \"kubectl create cm left; kubectl run a --image=x\"')\n"
        "def test_leak(killpoint): killpoint.sweep(faults='kill-before@1')\n"
        "@pytest.mark.killpoint('t', command='true', with_='yunikorn')\n"
        "def test_no_scheduler(killpoint): killpoint.sweep()\n"
    )
    outcome = killpoint(
        tmp_path,
        *("-n", "1", "--killpoint-settle=0.5", "--killpoint-known-failures=known.yaml"),
        "--killpoint-program=yunikorn=/bin/false",
        program="pytest",
        env=tools,
    )
    summary = outcome.stdout.partition("= killpoint =")[2]
    assert "ConfigMap left outlives its job" in summary
    assert re.search("^killpoint: .*yunikorn", summary, re.M)
    assert outcome.status == 3
