"""The histories that 0.1.0 recorded still get the verdicts that it gave them."""

import gzip
import json
from pathlib import Path

import pytest

from killpoint.checks import CHECKS
from killpoint.results import known, verdicts
from killpoint.results.store import Store

GOLDEN = Path(__file__).parents[2] / "stored" / "golden"
NAMES = sorted(path.name.removesuffix(".json.gz") for path in GOLDEN.glob("*.json.gz"))
FIELDS = ("check", "cause", "alias", "kind", "name")
CAUSES = sorted((check, cause) for cause, check in known._SEEN_BY.items())


def stored_verdict(name):
    return json.loads((GOLDEN / f"{name}.verdict.json").read_text())


def identities(violations):
    return sorted(tuple(violation[field] for field in FIELDS) for violation in violations)


@pytest.mark.parametrize("name", NAMES)
def test_a_history_gets_its_stored_verdict(name, tmp_path):
    stored = stored_verdict(name)
    (tmp_path / "history.json").write_bytes(gzip.decompress((GOLDEN / f"{name}.json.gz").read_bytes()))
    history = Store(tmp_path).history("history.json")

    result = verdicts.judge(history, stored["checks"], [], id=name, suite=stored["suite"])

    assert identities(v.model_dump() for v in result.violations) == identities(stored["violations"])
    assert result.verdict == stored["verdict"], (result.reason, stored["reason"])
    assert result.examined == stored["examined"]


@pytest.mark.parametrize(("check", "cause"), CAUSES)
def test_every_cause_has_a_history_that_fails_with_it(check, cause):
    violations = [violation for name in NAMES for violation in stored_verdict(name)["violations"]]
    assert (check, cause) in {(violation["check"], violation["cause"]) for violation in violations}


@pytest.mark.parametrize("check", CHECKS)
def test_every_check_has_a_history_that_passes_it(check):
    passed = [stored for stored in map(stored_verdict, NAMES) if stored["verdict"] == "pass"]
    assert any(stored["examined"].get(check) for stored in passed)
