import pytest

from killpoint.model import steps


def aliases(names, known=(), trial="kp-0a1b2c3d", kind="Pod"):
    given = steps.Aliases(trial, known)
    return [given.reserve(kind, name) for name in names]


@pytest.mark.parametrize(
    ("name", "stays"),
    [
        ("spark-5f3a9c1e77d04b2a-podgroup", "spark-*-podgroup"),
        ("pi-1766648070123-driver", "pi-*-driver"),
        ("kp-0a1b2c3d-exec-12", "{id}-exec-12"),
        ("web-x7k2p", "web-*"),
        ("web-xqkzp", "web-*"),
        ("web-*", "web-*"),
        ("tg-pi-executor-h1lijrhe17", "tg-pi-executor-*"),
        ("tg-pi-executor-hilijrhe17", "tg-pi-executor-*"),
        ("tg-pi-executor-vvfenqwnpa", "tg-pi-executor-*"),
        ("pi-controller", "pi-controller"),
        ("worker1", "worker1"),
        ("api-v1", "api-v1"),
    ],
)
def test_only_the_random_parts_of_a_name_are_dropped(name, stays):
    assert steps.pattern("Pod", name, "kp-0a1b2c3d") == f"Pod/{stays}"


@pytest.mark.parametrize(
    ("clean", "again"),
    [
        (["a-5f3a9c1e-exec-1", "a-5f3a9c1e-exec-2"], ["a-77d04b2a-exec-1", "a-77d04b2a-exec-2"]),
        (["worker1", "worker2"], ["worker1", "worker2"]),
        (["quiet-otter-driver", "quiet-otter-agent"], ["brave-heron-driver", "brave-heron-agent"]),
    ],
)
def test_parallel_writes_keep_their_aliases_when_they_swap(clean, again):
    known = aliases(clean)
    assert len(set(known)) == 2
    assert aliases(again, known) == known
    assert aliases(again[::-1], known) == known[::-1]


def test_a_random_suffix_is_found_again_with_or_without_a_digit():
    known = aliases(["web-x7k2p", "web-xqkzp"])
    assert aliases(["web-4hh9t", "web-b2ccd"], known) == known


def test_generated_names_are_told_apart_by_order():
    known = aliases(["web-*"] * 2)
    assert aliases(["web-*"] * 3, known) == ["Pod/web-*", "Pod/web-*#2", "Pod/web-*#3"]


def test_a_create_that_is_retried_under_a_new_name_keeps_its_alias():
    given = steps.Aliases("kp-1", ["Pod/web-*"])
    first = given.reserve("Pod", "web-x7k2p")
    given.bind("Pod", "kp-1", "web-x7k2p", first)
    given.release(first)
    assert given.get("Pod", "kp-1", "web-x7k2p") is None
    assert given.reserve("Pod", "web-4hh9t") == first == "Pod/web-*"


def test_an_object_that_only_a_faulty_run_makes_takes_no_planned_alias():
    assert aliases(["crash-report", "driver"], ["Pod/driver"]) == ["Pod/crash-report", "Pod/driver"]
    assert aliases(["driver"], ["Pod/driver"], kind="Service") == ["Service/driver"]
