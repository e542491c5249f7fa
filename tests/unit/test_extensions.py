"""Checks and faults of the user's own."""

import pytest
from histories import causes, judged
from stored_runs import V1, call  # noqa: F401

import killpoint
from killpoint import checks, faults
from killpoint.model import withholding

# ruff: noqa: F811

NO_PODS = """
import killpoint

@killpoint.check("no-pods")
def no_pods(record):
    return [(obj, "is a pod") for obj in record.objects if obj["kind"] == "Pod"]
"""


@pytest.fixture(autouse=True)
def nothing_stays_registered(monkeypatch):
    monkeypatch.setattr(withholding, "_whole", None)
    before = [(registry, dict(registry)) for registry in (checks.CHECKS, faults.KINDS)]
    yield
    for registry, entries in before:
        registry.clear()
        registry.update(entries)


def script(t):
    driver = t.create("Pod", "driver", root=True)
    t.given("Secret", "shared")
    t.delete(t.create("Secret", "scratch"))
    t.patch(t.create("Secret", "leak"), data={"a": "b"})
    t.create("Secret", "owned", owner=driver)
    t.kill()
    t.end()


@pytest.mark.parametrize("name", checks.BUILT_IN)
def test_a_check_cannot_replace_a_built_in_one(name):
    with pytest.raises(ValueError, match=f"has a check named '{name}' already"):
        killpoint.check(name)


@pytest.mark.parametrize("name", [*faults.BUILT_IN, "all"])
def test_a_fault_cannot_replace_a_built_in_one(name):
    with pytest.raises(ValueError, match=f"has a fault named '{name}' already"):
        killpoint.fault(name)


@pytest.mark.parametrize("register", [killpoint.check, killpoint.fault])
@pytest.mark.parametrize("name", ["", "a,b", "a@1", "Mine", script])
def test_a_name_must_be_one_that_an_option_can_take(register, name):
    with pytest.raises(ValueError, match="is no name"):
        register(name)


def test_a_fault_can_be_named_and_is_not_among_all():
    killpoint.fault("mine", when="after")(lambda stage: 503)
    [[fault]] = faults.parse(["mine@2"])
    assert (fault.spec, fault.step, fault.when, fault.inject(None)) == ("mine", 2, "after", 503)
    assert "mine" not in {fault.kind for (fault,) in faults.parse(["all"])}


def test_a_check_reads_the_jobs_objects_and_can_fail_one():
    records = []

    @killpoint.check("mine")
    def mine(record):
        records.append(record)
        return [(obj, "stays") for obj in record.remaining]

    result = judged("mine", script)
    assert (result.verdict, causes(result)) == ("fail", [("mine", "Secret/leak")])
    [record] = records
    assert [obj["metadata"]["name"] for obj in record.objects] == ["driver", "scratch", "leak", "owned"]
    assert [obj["metadata"]["name"] for obj in record.settled] == ["driver", "leak", "owned"]
    assert (record.exits, record.faults) == ([-9], ["kill-after"])


def has_no_premise(record):
    raise killpoint.Inconclusive("no driver")


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (has_no_premise, "mine: no driver"),
        (lambda record: record.objects[0]["absent"], "mine: the check crashed: KeyError('absent')"),
        (lambda record: None, "mine: the check crashed: TypeError"),
        (lambda record: ["only a sentence"], "mine: the check crashed: ValueError"),
    ],
)
def test_a_check_that_gives_no_answer_is_inconclusive(rule, reason):
    killpoint.check("mine")(rule)
    result = judged("mine,finalizers", script)
    assert result.verdict == "inconclusive"
    assert result.reason.startswith(reason)


def test_a_stored_run_is_judged_with_a_loaded_check(call, tmp_path):
    (tmp_path / "mine.py").write_text(NO_PODS)
    outcome = call("judge", V1, "--load", "mine.py", "--checks", "no-pods", "--out", "new")
    assert outcome.status == 1
    assert "is a pod" in outcome.stdout

    del checks.CHECKS["no-pods"]
    without = call("judge", "new")
    assert without.status == 2
    assert "no check 'no-pods'. Give its file with --load" in without.stderr
    assert call("judge", "new", "--load", "mine.py").status == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "FileNotFoundError"),
        ("def (", "SyntaxError"),
        (NO_PODS.replace("no-pods", "progress"), "has a check named 'progress' already"),
    ],
)
def test_a_file_that_cannot_be_loaded_gives_one_error(call, tmp_path, text, message):
    if text:
        (tmp_path / "mine.py").write_text(text)
    outcome = call("judge", V1, "--load", "mine.py")
    assert outcome.status == 2
    assert "--load mine.py" in outcome.stderr and message in outcome.stderr
