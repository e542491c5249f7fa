"""Hides secrets in text: what looks like one, and the values that this process has learnt are one."""

import base64
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from urllib.parse import quote

from killpoint.base import secret_patterns
from killpoint.base.secret_patterns import Span, is_secret_name, is_value

HIDDEN = "<hidden>"  # plain text to YAML and JSON alike
WHOLE_RUN = ""

_SHORTEST = 6
_UNMISTAKABLE = 12  # fewer letters are hidden only where they are a whole word
_COMMON = re.compile(
    r"(?i)default|enabled|disabled|password|secret|kubernetes|localhost|postgres(ql)?|database|production"
    r"|username|executor|namespace|127\.0\.0\.1|0\.0\.0\.0|\d{0,7}|(.)\2*"
)
_SCRIPT_OPTION = re.compile("-[a-z]*c")  # as in `sh -ec`
_learnt: dict[str, set[str]] = {}  # by trial. Each use is one call of a built-in, so threads need no lock


def forms(name: str, value: bytes) -> set[str]:
    """The ways in which a secret can recur. There are none if it could not be told from other text."""
    plain = value.decode(errors="replace").strip()
    is_word = plain.isalpha() and len(plain) < 8 and not is_secret_name(name)
    if len(plain) < _SHORTEST or is_word or _COMMON.fullmatch(plain) or not is_value(plain):
        return set()
    escaped = json.dumps(plain, ensure_ascii=False)[1:-1]
    as_go = re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", escaped)
    found = {plain, escaped, as_go, json.dumps(plain)[1:-1], quote(plain, safe="")}
    found |= {base64.b64encode(raw).decode() for raw in (value, value.strip(), value.strip() + b"\n")}
    # A file in a Secret recurs in parts: a line of a key, a password among settings.
    found |= {line for line in plain.splitlines() if len(line) >= 20 and " " not in line}
    for start, end in secret_patterns.spans(plain):
        if end - start < min(len(plain), 200):
            found |= forms("secret", plain[start:end].encode())
    return found


def learn(name: str, value: bytes, trial: str = WHOLE_RUN) -> None:
    """From now on hide a value, until its trial is forgotten."""
    _learnt.setdefault(trial, set()).update(forms(name, value))


def learn_job(words: Sequence[str], env: Mapping[str, str]) -> None:
    """Learn the secrets that a subject is started with. It inherits this process's variables too."""
    for name, value in (*os.environ.items(), *env.items()):
        if is_secret_name(name) and not os.access(value, os.F_OK):  # or it only says where the secret is
            learn(name, os.fsencode(value))
    _learnt.setdefault(WHOLE_RUN, set()).update(found_in([*words, *env.values()]))


def found_in(words: Sequence[str]) -> set[str]:
    """The forms of the secrets on a command line."""
    return {
        form
        for word, spans in zip(words, _in_command(words), strict=True)
        for start, end in spans
        for form in forms("secret", os.fsencode(word[start:end]))
    }


def forget(trial: str) -> None:
    """A trial's own values are often random, and thousands of them would slow every later one."""
    if trial != WHOLE_RUN:
        _learnt.pop(trial, None)


def learnt() -> set[str]:
    return set[str]().union(*list(_learnt.values()))


def text(value: str, values: Collection[str] | None = None) -> str:
    """Text with its secrets hidden. `values` replaces those that were learnt."""
    values = learnt() if values is None else values
    return _without(value, [*secret_patterns.spans(value), *_occurrences(value, values)])


def command(words: Sequence[str], values: Collection[str] | None = None) -> list[str]:
    """A command line with its secrets hidden, word for word."""
    values = learnt() if values is None else values
    return [
        _without(word, [*spans, *_occurrences(word, values)])
        for word, spans in zip(words, _in_command(words), strict=True)
    ]


def _in_command(words: Sequence[str]) -> Iterator[list[Span]]:
    makes_secret = "secret" in words and "generic" in words
    for before, word in zip(["", *words], words, strict=False):
        spans = list(secret_patterns.spans(word))
        # A word is one value, whatever spaces it has.
        option, setting = re.fullmatch(r"-[\w.-]+", before), re.match(r"(?:--[\w-]+=)?(-?[\w.-]+)=", word)
        if option and is_secret_name(before) and not word.startswith("--") and is_value(word):
            spans.append((0, len(word)))
        elif setting and not _SCRIPT_OPTION.fullmatch(before) and is_value(rest := word[setting.end() :]):
            literal = makes_secret and "--from-literal" in (before, word[:14]) and len(rest) >= 8
            if literal or is_secret_name(setting[1]):
                spans.append((setting.end(), len(word)))
        yield spans


def _occurrences(text: str, values: Iterable[str]) -> Iterator[Span]:
    for value in values:
        start = text.find(value)
        while start >= 0:
            end = start + len(value)
            in_word = text[max(0, start - 1) : start].isalnum() or text[end : end + 1].isalnum()
            if len(value) >= _UNMISTAKABLE or not in_word or not value.isalpha():
                yield start, end
            start = text.find(value, end)


def _without(text: str, spans: list[Span]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += [text[done:start], HIDDEN]
        done = max(done, end)
    return "".join([*parts, text[done:]])
