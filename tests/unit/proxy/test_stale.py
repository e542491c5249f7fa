import pytest
from yarl import URL

from killpoint.model.events import Request
from killpoint.proxy import stale


@pytest.mark.parametrize(
    ("verb", "query", "more", "is_stale"),
    [
        ("list", "resourceVersion=0&limit=500", {}, True),
        ("get", "resourceVersion=0", {}, True),
        ("watch", "resourceVersion=0", {}, True),
        ("watch", "resourceVersion=40", {}, True),
        ("list", "resourceVersion=40", {}, True),
        ("list", "resourceVersion=40&resourceVersionMatch=NotOlderThan&limit=5", {}, True),
        ("list", "", {}, False),
        ("watch", "sendInitialEvents=true&resourceVersionMatch=NotOlderThan", {}, False),
        ("list", "resourceVersion=41", {}, False),
        ("list", "resourceVersion=30&resourceVersionMatch=Exact", {}, False),
        ("list", "resourceVersion=30&limit=5", {}, False),
        ("list", "resourceVersion=0", {"actor": "outcome"}, False),
        ("get", "resourceVersion=0", {"elects_leader": True}, False),
        ("get", "resourceVersion=0", {"resource": "pods/log"}, False),
    ],
)
def test_only_a_request_that_allows_an_old_answer_gets_one(verb, query, more, is_stale):
    read = Request(**{"verb": verb, "resource": "pods", "kind": "Pod"} | more)
    assert stale.revision(("subject", 40), read, URL(f"/?{query}").query, upgrade=False) == 40 * is_stale
