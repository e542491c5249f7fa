"""A stored baseline with this run's digests.

The stored ones have another run's key, so they equal nothing here. One more run supplies whatever holds one:
a value, or the path of a field in a list whose entries are told apart by a withheld name.
"""

from collections.abc import Mapping
from typing import TypeVar

from killpoint.model.baseline import Baseline, Contents
from killpoint.model.withholding import has_digest, without_digests

_Value = TypeVar("_Value", bound=str | None)


def renewed(stored: Baseline, new: Baseline) -> Baseline:
    result = stored.model_copy(deep=True)
    for mark, end in result.ends.items():
        now = new.ends.get(mark)
        end.contents = _by_alias(end.contents, now.contents if now else {})
        end.reports = _values(end.reports, now.reports if now else {})
        # One run shows only one of the endings.
        end.endings = [(made, _values(reports, {})) for made, reports in end.endings]
    result.changed = _by_alias(result.changed, new.changed)
    result.programs = {a: _values(each, new.programs.get(a, {})) for a, each in result.programs.items()}
    return result


def _by_alias(stored: dict[str, Contents], new: dict[str, Contents]) -> dict[str, Contents]:
    return {alias: _contents(each, new.get(alias, Contents())) for alias, each in stored.items()}


def _contents(stored: Contents, new: Contents) -> Contents:
    """Where some entries of a list vary, one run cannot tell which, so they all may."""
    varying = {without_digests(path) for path in stored.varying}
    any_value = {without_digests(path) for path, value in stored.same.items() if value is None}
    same = {
        path: None if without_digests(path) in any_value else value
        for path, value in _values(stored.same, new.same).items()
        if without_digests(path) not in varying
    }
    more = (path for path in (*new.same, *new.varying) if without_digests(path) in varying)
    return Contents(same=same, varying=sorted({*stored.varying, *more}))


def _values(stored: Mapping[str, _Value], new: Mapping[str, _Value]) -> dict[str, _Value]:
    kept = {key: value for key, value in stored.items() if not has_digest(f"{key} {value}")}
    wanted = {without_digests(key) for key in stored.keys() - kept.keys()}
    return kept | {key: value for key, value in new.items() if without_digests(key) in wanted}
