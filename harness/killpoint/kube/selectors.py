"""Label selectors, written as for `kubectl --selector`."""

import re
from collections.abc import Mapping
from functools import cache

_TERM = re.compile(
    r"""\s*(?: !\s*(?P<absent>[\w./-]+)
           | (?P<key>[\w./-]+) (?: \s*(?P<sign>==?|!=)\s*(?P<value>[\w.{}-]*)
                                 | \s+(?P<word>in|notin)\s*\((?P<values>[^)]*)\) )?
        )\s*(?:,|$)""",
    re.VERBOSE,
)

# A key, the values that count (None: any), and whether the label has to be among them.
_Term = tuple[str, frozenset[str] | None, bool]


@cache
def parse(selector: str) -> tuple[_Term, ...]:
    terms: list[_Term] = []
    position = 0
    while position < len(selector) or not terms:
        match = _TERM.match(selector, position)
        if not match:
            raise ValueError(f"{selector!r} is not a label selector such as 'spark-role=driver'")
        position = match.end()
        if match["sign"]:
            terms.append((match["key"], frozenset([match["value"]]), match["sign"] != "!="))
        elif match["word"]:
            values = frozenset(value.strip() for value in match["values"].split(","))
            terms.append((match["key"], values, match["word"] == "in"))
        else:
            terms.append((match["key"] or match["absent"], None, not match["absent"]))
    return tuple(terms)


def matches(selector: str, labels: Mapping[str, str]) -> bool:
    return all(
        (key in labels and (values is None or labels[key] in values)) == wanted
        for key, values, wanted in parse(selector)
    )
