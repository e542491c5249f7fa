"""Knowing an object again in another trial, though parts of its name are random.

An alias is `Kind/name`, with `{id}` for the trial's id, `*` for each part that differs between clean runs,
and `#2` for the second object of such a name.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from killpoint.kube import objects
from killpoint.kube.objects import Object
from killpoint.model.events import Request

Names = dict[str, list[str]]  # by pattern, the names that clean runs had for it. A fixed name has none

_SEPARATOR = re.compile(r"([-.:/])")
_HEX = re.compile(r"[0-9a-f]{4,}")
_TIME_DIGITS = 4


def neighbour_id(trial_id: str) -> str:
    """The `{id}` of a trial's bystander job."""
    return "kb" + trial_id[2:]


def plain(kind: str, name: str, trial_id: str) -> str:
    if trial_id:
        name = name.replace(trial_id, "{id}").replace(neighbour_id(trial_id), "bystander")
    return f"{kind}/{name.replace('#', '%23')}"


def of_object(obj: Object, trial_id: str) -> str:
    prefix = obj["metadata"].get("generateName")
    is_generated = prefix and objects.name(obj).startswith(prefix[:58])
    return plain(obj["kind"], f"{prefix}*" if is_generated else objects.name(obj), trial_id)


def of_request(request: Request, trial_id: str) -> str:
    name = f"{request.generate_name}*" if request.generate_name else request.name or "*"
    return plain(request.kind or request.resource, name, trial_id)


def base(alias: str) -> str:
    return alias.partition("#")[0]


def shown(alias: str) -> str:
    return alias.replace("/", " ", 1).replace("*", "…").replace("{id}", "…").replace("%23", "#")


def parts(name: str) -> list[str]:
    """With the separators, which have the odd places."""
    return _SEPARATOR.split(name)


def learn(runs: Sequence[Sequence[str]]) -> Names:
    """From the names that each of several like runs had."""
    fixed = set(runs[0]).intersection(*runs[1:])
    names: Names = {name: [] for name in runs[0] if name in fixed}
    loose = [[parts(name) for name in dict.fromkeys(run) if name not in fixed] for run in runs]
    features = [{feature for name in run for feature in _features(name)} for run in loose]
    for name in (name for run in loose for name in run):
        # A run that has no such object at all says nothing of its name.
        pattern = _masked(name, [found for found in features if ("start", *name[:2]) in found])
        examples = names.setdefault(pattern, [])
        if pattern != "".join(name) and len(examples) < 10:
            examples.append("".join(name))
    return names


def _shape(name: list[str]) -> tuple[str, ...]:
    return name[0], *name[1::2]


def _features(name: list[str]) -> list[tuple[object, ...]]:
    return [
        *((_shape(name), place, part) for place, part in enumerate(name)),
        *(("start", *name[:length]) for length in range(2, len(name), 2)),
        *(("end", name[0], *name[start:]) for start in range(3, len(name), 2)),
    ]


def _masked(name: list[str], runs: list[set[tuple[object, ...]]]) -> str:
    """A part is fixed if every run has a name of the same shape with that part in that place."""

    def is_common(*feature: object) -> bool:
        return all(feature in run for run in runs)

    if is_common(_shape(name), 0, name[0]):
        return "".join(p if is_common(_shape(name), place, p) else "*" for place, p in enumerate(name))
    # The number of parts varies too, so only both ends are known.
    head = max(length for length in range(2, len(name), 2) if is_common("start", *name[:length]))
    tails = (start for start in range(head + 1, len(name), 2) if is_common("end", name[0], *name[start:]))
    return "".join([*name[:head], "*", *name[next(tails, len(name)) :]])


def _could_be(part: str, samples: list[str]) -> bool:
    lengths = set(map(len, samples))
    if len(part) in lengths:
        return True
    if all(map(_HEX.fullmatch, [part, *samples])) and max(lengths) - 2 <= len(part) < max(lengths):
        return True  # a number that is printed with no leading zeros
    if all(map(str.isdigit, samples)):
        return part.isdigit()
    return len(lengths) > 1 or (part.isalpha() and all(map(str.isalpha, samples)))


def _mismatches(name: str, pattern: str, examples: list[str]) -> list[tuple[str, str]] | None:
    """The parts of a name that do not fit a pattern, with what it has there. None for another shape."""
    found, wanted, samples = parts(name), parts(pattern), list(map(parts, examples))
    if any(len(sample) != len(wanted) for sample in samples):
        return [] if fnmatchcase(name, pattern) else None
    if _shape(found) != _shape(wanted):
        return None
    return [
        (part, want)
        for place, (part, want) in enumerate(zip(found, wanted, strict=True))
        if part != want and not (want == "*" and samples and _could_be(part, [s[place] for s in samples]))
    ]


def pattern_of(names: Names, name: str) -> str | None:
    """None for a name that no clean run had the like of."""
    if name in names:
        return name
    fitting = [p for p, examples in names.items() if examples and _mismatches(name, p, examples) == []]
    return min(fitting, key=lambda p: (name not in names[p], p.count("*")), default=None)


def _agreed_by_chance(name: str, pattern: str, examples: list[str]) -> bool:
    """Clean runs can agree on a time, such as the minute, or on a short part of a random name."""

    def is_chance(part: str, want: str) -> bool:
        if re.sub(r"\d", "0", part) != re.sub(r"\d", "0", want):
            return bool(examples) and len(part) == len(want) <= 2
        return bool(examples) or sum(map(str.isdigit, name)) >= _TIME_DIGITS

    found = _mismatches(name, pattern, examples)
    return found is not None and all(is_chance(*pair) for pair in found)


class Aliases:
    """Gives each object that an actor writes the alias that its counterpart had in the clean runs."""

    def __init__(self, trial_id: str, names: Names) -> None:
        self._trial_id = trial_id
        self._names = names
        self._taken: set[str] = set()
        self._named: dict[tuple[str, str, str], str] = {}
        self._stored: set[str] = set()

    def of(self, request: Request) -> str:
        """The alias for a write that is about to be made. Say how it went with `answered`."""
        key = request.kind or request.resource, request.namespace, request.name
        is_new = request.generate_name and not request.name  # a deleted collection has no name either
        if not is_new and (known := self._named.get(key)):
            return known
        name = of_request(request, self._trial_id)
        unmet = (p for p in self._names if p not in self._taken)
        nearest = (p for p in unmet if _agreed_by_chance(name, p, self._names[p]))
        alias = wanted = pattern_of(self._names, name) or next(nearest, name)
        count = 1
        while alias in self._taken:
            count += 1
            alias = f"{wanted}#{count}"
        self._taken.add(alias)
        if request.name:
            self._named[key] = alias
        return alias

    def answered(self, request: Request) -> None:
        if request.accepted:
            self._stored.add(request.alias)
            self._named[request.kind or request.resource, request.namespace, request.name] = request.alias
        elif request.alias not in self._stored:  # its next try may have another name
            self._named = {key: alias for key, alias in self._named.items() if alias != request.alias}
            self._taken.discard(request.alias)
