"""A history of schema 1 opens as one of today's, and loses nothing on its way through the store."""

import gzip
import json

import pytest
from stored_runs import STORED

from killpoint.base.errors import UsageError
from killpoint.model import events as e
from killpoint.model.history import SCHEMA
from killpoint.results import migration
from killpoint.results.store import Store

GOLDEN = STORED / "golden"
NAMES = sorted(path.name.removesuffix(".json.gz") for path in GOLDEN.glob("*.json.gz"))


def stored(name):
    return json.loads(gzip.decompress((GOLDEN / f"{name}.json.gz").read_bytes()))


def opened(folder, data):
    (folder / "old.json").write_text(json.dumps(data))
    return Store(folder).history("old.json")


@pytest.mark.parametrize("name", NAMES)
def test_nothing_is_lost_in_the_migration_or_when_it_is_stored_again(name, tmp_path):
    old = stored(name)
    history = opened(tmp_path, old)
    assert [version.object for version in history.versions] == [each["object"] for each in old["versions"]]
    assert [(r.verb, r.alias) for r in history.requests] == [(r["verb"], r["alias"]) for r in old["requests"]]
    assert [exit.code for exit in history.exits] == [exit["code"] for exit in old["exits"]]
    assert history.fired() == {
        n: f["fired_at"] for n, f in enumerate(old["faults"]) if f["fired_at"] is not None
    }
    assert (history.roots, history.problems, history.output) == (old["roots"], old["doubts"], old["output"])
    assert len({step.key for step in history.plan}) == len(old["plan"])

    store = Store.create(tmp_path / "new")
    path = store.save_history("trial", history)
    assert json.loads((store.folder / path).read_text())["schema"] == SCHEMA
    assert store.history(path) == history


def test_events_come_in_the_order_of_their_times(tmp_path):
    events = opened(tmp_path, stored("correct-rerun.kill-after-1")).events
    story = [type(event) for event in events if isinstance(event, e.Start | e.FaultFired | e.Exit | e.Mark)]
    assert story == [e.Start, e.FaultFired, e.Exit, e.Start, e.Exit, e.Mark, e.Mark]


DAMAGE = {
    "no job": lambda old: old.pop("job"),
    "no settle": lambda old: old.pop("settle"),
    "a job that is a list": lambda old: old.update(job=[]),
    "versions that are a number": lambda old: old.update(versions=3),
    "a request that is text": lambda old: old["requests"].append("create"),
    "a request with no time": lambda old: old["requests"][0].pop("at"),
    "a time that is text": lambda old: old["exits"][0].update(at="soon"),
    "an object with no metadata": lambda old: old["versions"][0]["object"].pop("metadata"),
    "an object with no UID": lambda old: old["versions"][0]["object"]["metadata"].pop("uid"),
    "an unknown action": lambda old: old["actions"][0].update(what="dance"),
    "a step with no alias": lambda old: old["plan"][0].pop("alias"),
    "a fault beyond the plan": lambda old: old["faults"][0].update(step=99),
    "a baseline that is text": lambda old: old.update(baseline="none"),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damage_gives_one_error_that_names_the_file(damage, tmp_path):
    damage(old := stored("correct-rerun.kill-after-1"))
    with pytest.raises(UsageError, match=r"\A\S+old\.json is damaged: .+\Z"):
        opened(tmp_path, old)


@pytest.mark.parametrize(
    ("name", "alias"),
    [
        ("spark-5f3a9c1e77d04b2a-podgroup", "spark-*-podgroup"),
        ("pi-1766648070123-driver", "pi-*-driver"),
        ("{id}-exec-12", "{id}-exec-12"),
        ("web-x7k2p", "web-*"),
        ("web-xqkzp", "web-*"),
        ("web-*", "web-*"),
        ("tg-pi-executor-h1lijrhe17", "tg-pi-executor-*"),
        ("tg-pi-executor-vvfenqwnpa", "tg-pi-executor-*"),
        ("pi-controller", "pi-controller"),
        ("worker1", "worker1"),
        ("api-v1", "api-v1"),
    ],
)
def test_the_aliases_of_schema_1_can_be_worked_out(name, alias):
    assert migration.guessed_alias(f"Pod/{name}") == f"Pod/{alias}"
