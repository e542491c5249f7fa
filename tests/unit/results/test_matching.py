"""Which names an entry's alias fits."""

import pytest

from killpoint.results.matching import Named


def fits(pattern, alias, name, *, guess=False):
    return Named(f"Pod/{alias}", f"Pod/{name}").fits(f"Pod/{pattern}", guess=guess)


@pytest.mark.parametrize(
    ("written", "alias", "name"),
    [
        ("log-2026-12-29", "log-2027-01-01", "log-2027-01-01"),
        ("log20261229", "log20261230", "log20261230"),
        ("log-20261229-*", "log-20261230-*", "log-20261230-213405"),
        ("log-2026-12-29-21-34-*", "log-2026-12-30-09-*-*", "log-2026-12-30-09-00-01"),
        ("log-2026-12-29t21-34-*", "log-2026-12-30t09-00-*", "log-2026-12-30t09-00-01z"),
        ("log-29.12.2026-a", "log-01.01.2027-a", "log-01.01.2027-a"),
        ("log-*", "log-202612300900", "log-202612300900"),
        ("log-2134", "log-*", "log-0900"),
        ("log-2134-a", "log-0900-a", "log-0901-a"),
        ("job-*", "job-*#2", "job-settings"),
    ],
)
def test_an_alias_survives_another_time(written, alias, name):
    assert fits(written, alias, name)


@pytest.mark.parametrize(
    ("written", "fixed"),
    [
        ("job-k8sconf", "job-s3creds"),
        ("job-*", "job-s3creds"),
        ("job-*", "job-settings"),
        ("web-8080", "web-9090"),
        ("worker-0", "worker-1"),
        ("wl-pi-48213", "wl-pi-48214"),
        ("log-2026-12-29", "tmp-2026-12-29"),
        ("log-2026-12-29-a", "log-2026-12-29-b"),
    ],
)
def test_it_fits_no_other_fixed_name(written, fixed):
    assert not fits(written, fixed, fixed)


@pytest.mark.parametrize(
    ("written", "alias", "name", "is_fit"),
    [
        ("job-*", "job-k8sconf", "job-k8sconf", True),
        ("job-*-*", "job-k8sconf-*", "job-k8sconf-uatsylk", True),
        ("job-*", "job-settings", "job-settings", False),
        ("job-*", "job-2026", "job-2026", False),
        ("job-*", "job-*-*", "job-a1-b2", False),
        ("settings", "settings", "crash", False),  # the release lent it the alias of one that was never made
    ],
)
def test_schema_1_also_wrote_a_star_for_what_looks_random(written, alias, name, is_fit):
    assert fits(written, alias, name, guess=True) == is_fit
