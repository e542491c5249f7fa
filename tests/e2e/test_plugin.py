"""The pytest plugin, where no cluster is needed to see what it does."""

import pytest
from command import killpoint

import killpoint as api


def pytest_on(folder, source, *options):
    (folder / "test_it.py").write_text("import pytest, sys\n" + source)
    return killpoint(folder, *options, program="pytest")


def test_a_project_that_does_not_use_it_loads_and_starts_nothing(tmp_path):
    loaded = "sorted(name for name in sys.modules if name.startswith('killpoint.'))"
    source = f"def test_it(): assert {loaded} == ['killpoint.plugin', 'killpoint.site_options']"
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
