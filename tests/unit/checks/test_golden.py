"""The histories that 0.1.0 recorded still get the verdicts that it gave them."""

import gzip
import json
from pathlib import Path

import pytest

from killpoint.results import verdicts
from killpoint.results.store import Store

GOLDEN = Path(__file__).parents[2] / "stored" / "golden"
NAMES = sorted(path.name.removesuffix(".json.gz") for path in GOLDEN.glob("*.json.gz"))
FIELDS = ("check", "cause", "alias", "kind", "name")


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
