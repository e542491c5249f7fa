"""What is random in a name is measured from clean runs."""

import random
import uuid

import pytest

from killpoint.model import naming
from killpoint.model.events import Request

TRIAL = "kp-0a1b2c3d"


def learnt(*runs):
    """Each run is its pods' names, with spaces between them."""
    return naming.learn([[f"Pod/{name}" for name in run.split()] for run in runs])


def write(aliases, name, *, kind="Pod", code=201, namespace=TRIAL, generate_name=""):
    request = Request(verb="create", resource="any", kind=kind, namespace=namespace, name=name, code=code)
    request.generate_name = generate_name
    request.alias = aliases.of(request)
    aliases.answered(request)
    return request.alias


def given(names, trial):
    aliases = naming.Aliases(TRIAL, names)
    return [write(aliases, name).removeprefix("Pod/") for name in trial.split()]


@pytest.mark.parametrize(
    ("runs", "trial", "alias"),
    [
        (["web-https"] * 3, "web-https", "web-https"),
        (["job-k8sconf"] * 3, "job-k8sconf", "job-k8sconf"),
        (["{id}-exec-12"] * 3, f"{TRIAL}-exec-12", "{id}-exec-12"),
        (["wl-pi-48213", "wl-pi-90417", "wl-pi-11852"], "wl-pi-73001", "wl-pi-*"),
        (["wl-pi-48213", "wl-pi-90417", "wl-pi-11852"], "wl-pi-730", "wl-pi-*"),
        (["web-x7k2p", "web-4hh9t", "web-b2ccd"], "web-xqkzp", "web-*"),
        (["pi-1766648070-a", "pi-1766648071-a", "pi-1766648073-a"], "pi-1766648101-a", "pi-*-a"),
        (["a.5f3a.v1", "a.77d0.v1", "a.0c1e.v1"], "a.9999.v1", "a.*.v1"),
        (["quiet-otter-db", "brave-heron-db", "tall-fox-db"], "enormous-ox-db", "*-*-db"),
        (["run-red-fox-db", "run-big-old-owl-db", "run-ox-db"], "run-a-very-odd-cat-db", "run-*-db"),
        # The clean runs agree on the day, and on the minute.
        (["r-0501-1200-07", "r-0501-1200-08", "r-0501-1200-11"], "r-0502-0001-59", "r-0501-1200-*"),
        (["run-202405011200"] * 3, "run-202405011201", "run-202405011200"),
    ],
)
def test_an_object_is_known_again(runs, trial, alias):
    names = learnt(*runs)
    assert list(names) == [f"Pod/{alias}"]
    assert given(names, trial) == [alias]


@pytest.mark.parametrize(
    ("runs", "other"),
    [
        (["web-https"] * 3, "web-grpcs"),
        (["job-k8sconf"] * 3, "job-s3creds"),
        (["worker-1"] * 3, "worker-2"),
        (["wl-48213", "wl-90417", "wl-11852"], "wl-recovery"),
        (["web-x7k2p", "web-4hh9t", "web-b2ccd"], "web-x7k2p-retry"),
        (["web-x7k2p", "web-4hh9t", "web-b2ccd"], "api-x7k2p"),
    ],
)
def test_an_object_that_no_clean_run_has_takes_no_alias_of_theirs(runs, other):
    assert given(learnt(*runs), other) == [other]


@pytest.mark.parametrize("seed", range(20))
def test_no_piece_of_a_uuid_stays(seed):
    bits = random.Random(seed).getrandbits
    ids = [uuid.UUID(int=bits(128), version=4) for _ in range(4)]
    *runs, trial = (f"{each}-driver {each}-svc" for each in ids)
    assert given(learnt(*runs), trial) == ["*-*-*-*-*-driver", "*-*-*-*-*-svc"]


@pytest.mark.parametrize(
    ("runs", "trial", "aliases"),
    [
        (["5f3a-ex-1 5f3a-ex-2", "77d0-ex-2 77d0-ex-1"], "0c1e-ex-2 0c1e-ex-1", "*-ex-2 *-ex-1"),
        (["shard-0001 shard-0002"] * 2, "shard-0002 shard-0001", "shard-0002 shard-0001"),
        (["web-https web-x7k2p", "web-https web-4hh9t"], "web-b2ccd web-https", "web-* web-https"),
        (["w-x7k2p w-b2ccd", "w-4hh9t w-zz9zz"], "w-aaaaa w-bbbbb w-ccccc", "w-* w-*#2 w-*#3"),
        (["driver first-use", "driver", "driver"], "first-use driver", "first-use driver"),
    ],
)
def test_the_objects_of_one_trial_are_told_apart(runs, trial, aliases):
    assert given(learnt(*runs), trial) == aliases.split()


def test_generated_names_are_told_apart_by_order():
    aliases = naming.Aliases(TRIAL, learnt("web-*", "web-*"))
    assert [write(aliases, f"web-{n}", generate_name="web-") for n in "ab"] == ["Pod/web-*", "Pod/web-*#2"]


def test_a_later_write_finds_a_generated_name():
    aliases = naming.Aliases(TRIAL, {})
    request = Request(verb="create", resource="pods", kind="Pod", namespace=TRIAL, generate_name="web-")
    request.alias = aliases.of(request)
    aliases.answered(request.model_copy(update={"name": "web-x7k2p", "code": 201}))
    assert write(aliases, "web-x7k2p", code=200) == "Pod/web-*"


@pytest.mark.parametrize(("code", "second"), [(500, "Pod/web-*"), (201, "Pod/web-*#2")])
def test_a_create_that_is_tried_again_under_a_new_name_keeps_its_alias_unless_it_was_stored(code, second):
    aliases = naming.Aliases(TRIAL, learnt("web-x7k2p", "web-4hh9t"))
    assert [write(aliases, "web-aaaaa", code=code), write(aliases, "web-bbbbb")] == ["Pod/web-*", second]


def test_a_refused_write_does_not_free_a_stored_objects_alias():
    aliases = naming.Aliases(TRIAL, learnt("web-x7k2p", "web-4hh9t"))
    assert write(aliases, "web-aaaaa") == write(aliases, "web-aaaaa", code=409)
    assert write(aliases, "web-bbbbb") == "Pod/web-*#2"


def test_kind_and_namespace_make_another_object():
    aliases = naming.Aliases(TRIAL, learnt("a", "a"))
    found = [write(aliases, "a", kind="Service"), write(aliases, "a"), write(aliases, "a", namespace="other")]
    assert found == ["Service/a", "Pod/a", "Pod/a#2"]


def test_a_hash_in_a_name_is_no_count():
    alias = write(naming.Aliases(TRIAL, {}), "team#1", kind="Role")
    assert naming.base(alias) == alias
    assert naming.shown(alias) == "Role team#1"


@pytest.mark.parametrize(
    ("metadata", "name"),
    [
        ({"name": "web-x7k2p", "generateName": "web-"}, "web-*"),
        ({"name": "chosen", "generateName": "web-"}, "chosen"),
        ({"name": "a" * 58 + "x7k2p", "generateName": "a" * 62}, "a" * 62 + "*"),  # the server cuts it short
        ({"name": f"{TRIAL}-driver"}, "{id}-driver"),
        ({"name": f"{naming.neighbour_id(TRIAL)}-driver"}, "bystander-driver"),
    ],
)
def test_an_objects_name_has_no_trial_in_it(metadata, name):
    assert naming.of_object({"kind": "Pod", "metadata": metadata}, TRIAL) == f"Pod/{name}"
