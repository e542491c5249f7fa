"""Hides, in free text, the values that this process has withheld.

A value is found again by its parts, since a program prints a password and not the file that held it. Words
and the names that a history keeps are left, so that an error can still be read.
"""

import base64
import contextlib
import json
import os
import re
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from killpoint.base.words import is_plain, is_word

HIDDEN = "<hidden>"  # plain text to YAML and JSON alike
Span = tuple[int, int]

_SHORTEST = 6
_UNMISTAKABLE = 12  # fewer letters, or digits, are hidden only where they stand alone
_LONGEST = 256

# Credentials that a subject may print though no object or argument held them. Each hides its first group.
_SHAPES = [
    re.compile(r"(?s)(-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\Z))"),
    re.compile(r"(?<![\w-])(eyJ[\w-]{5,}+\.[\w-]{5,}+\.[\w-]*+)"),
    re.compile(r"\b(?:Bearer|Basic) ((?![a-z]+(?![\w.~+/-]))[\w.~+/-]{8,}+=*)"),
    re.compile(r"""://[^\s/:@]*+:([^\s/"']+)@"""),
    re.compile(r"\A\[\d+ earlier bytes left out\]\n(\S++)"),  # it can begin in the middle of a secret
]
_ATOM = re.compile(r"[^\W_]+")
_FIELD = re.compile(r"""[^"'`<>(){}\[\],;\\]+""")
_NAME_IN_TEXT = re.compile(r"\w[\w.-]*\w")
_BASE64 = re.compile(r"[A-Za-z\d+/]{8,}")
_BLOB = re.compile(r"([A-Za-z\d+/]{64})[A-Za-z\d+/]{192,}")
_VERSION = re.compile(r"v?\d{1,4}(\.\d{1,4})+(:\d{1,5})?")  # or an address


def _assigned(field: str) -> Iterator[str]:
    """The right-hand sides of `--conf=key=VALUE`, `user:VALUE` and `-pVALUE`."""
    for separator in list(re.finditer("[=:]", field))[:4]:
        yield field[separator.end() :]
    if re.match(r"-[^-]", field):
        yield field[2:]


def _parts(chunk: str) -> Iterator[str]:
    """What could be a secret within a stretch of text that has no space."""
    chunk = _BLOB.sub(r"\1", chunk)  # `_occurrences` takes the rest with it
    yield from re.findall(r">([^<>]+)</", chunk)
    for field in {chunk.strip("""'"(){}[],;.:"""), *_FIELD.findall(chunk)}:
        yield from (part for part in _assigned(field) if not part.startswith("//"))
        pieces = [*re.split(r"[=:@/&?]", field), *_ATOM.findall(field)]
        if not field.startswith("--"):
            pieces.append(field)
        yield from (piece for piece in pieces if len(piece) >= _SHORTEST and not is_plain(piece))


def _escaped(value: str) -> set[str]:
    if value.isascii() and value.isalnum():
        return {value}
    in_json = json.dumps(value, ensure_ascii=False)[1:-1]
    in_go = re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", in_json)
    raw = value.encode(errors="replace")
    in_url = {quote(raw), quote(raw, safe=""), quote_plus(raw), unquote(value)}
    twice = json.dumps(in_go, ensure_ascii=False)[1:-1]
    return {value, in_json, in_go, twice, json.dumps(value)[1:-1], *in_url}


class _Values:
    """Learning runs on the event loop, so it only queues. More values do not slow a search."""

    def __init__(self) -> None:
        self.queue: deque[tuple[str, bool]] = deque()
        self.queued: set[int] = set()
        self.public: set[str] = set()
        self._chunks: set[int] = set()
        self._is_secret: dict[str, bool] = {}
        self._lengths: dict[str, frozenset[int]] = {}  # by a value's first characters
        self._lock = threading.Lock()

    def _add(self, part: str, *, is_secret: bool = False) -> None:
        for form in _escaped(part[:_LONGEST]) if len(part) >= _SHORTEST else ():
            if len(form) >= _SHORTEST:
                self._is_secret[form] = is_secret or self._is_secret.get(form, False)
                start = form[:_SHORTEST]
                self._lengths[start] = self._lengths.get(start, frozenset()) | {len(form)}

    def catch_up(self) -> None:
        with self._lock:
            while self.queue:
                value, is_secret = self.queue.popleft()
                chunks = value.split()
                if is_secret or (len(chunks) == 1 and ("=" in value or not value.startswith("-"))):
                    self._add(value.strip(), is_secret=is_secret)
                for start, end in _shaped(value):
                    self._add(value[start:end], is_secret=True)
                for chunk in chunks:
                    if len(chunk) >= _SHORTEST and hash(chunk) not in self._chunks:
                        self._chunks.add(hash(chunk))
                        for part in set(_parts(chunk)):
                            self._add(part)

    def _may_show(self, value: str) -> bool:
        if value in self.public:
            return True
        return not self._is_secret[value] and all(
            not piece or piece in self.public or is_word(piece) or _VERSION.fullmatch(piece)
            for piece in value.split("/")
        )

    def occurrences(self, text: str) -> Iterator[Span]:
        lengths = self._lengths
        for start in [at for at in range(len(text)) if text[at : at + _SHORTEST] in lengths]:
            for length in lengths[text[start : start + _SHORTEST]]:
                value = text[start : start + length]
                end = start + len(value)
                if value not in self._is_secret or self._may_show(value):
                    continue
                beside = text[max(0, start - 1) : start] + text[end : end + 1]
                for is_alike in (str.isalpha, str.isdigit) if length < _UNMISTAKABLE else ():
                    if is_alike(value) and any(map(is_alike, beside)) and text[start - 2 : start - 1] != "\\":
                        break
                else:
                    rest = _BASE64.match(text, end) if length >= 64 else None
                    yield start, rest.end() if rest else end


_values = _Values()


def learn(value: str, *, is_secret: bool = False) -> None:
    """From now on hide a value and its parts. One that `is_secret` is hidden even if it is made of words."""
    if len(value) >= _SHORTEST and (key := hash((value, is_secret))) not in _values.queued:
        _values.queue.append((value, is_secret))
        _values.queued.add(key)


def learn_random_parts(value: str) -> None:
    """For what an error has to be able to name, such as an image."""
    learn(" ".join(_ATOM.findall(value)) + " .")


def learn_given(value: str, folder: Path, *, is_secret: bool = False) -> None:
    """Learn an argument or a variable. Where it names a file or a folder that exists, that stays readable."""

    def unknown_end(match: re.Match[str]) -> str:
        path, there = Path(match[0]), Path()
        for part in path.parts:
            if not os.access(folder / there / part, os.F_OK):
                break
            there /= part
        return match[0] if there.name == "" else " ".join(["", *path.parts[len(there.parts) :], ""])

    with contextlib.suppress(ValueError):  # a NUL, which no path has
        value = re.sub(r"""[^\s=:,;'"]+""", unknown_end, value)
    learn(value, is_secret=is_secret)


def publish(names: Iterable[str]) -> None:
    """These are stored as they are, so hiding them would gain nothing."""
    _values.public.update(names)


def _shaped(value: str) -> Iterator[Span]:
    return (match.span(1) for shape in _SHAPES for match in shape.finditer(value))


def _encoded(value: str) -> Iterator[Span]:
    for match in _BASE64.finditer(value):
        try:
            decoded = base64.b64decode(match[0] + "==").decode()
        except ValueError:
            continue
        if any(_values.occurrences(decoded)) or any(_shaped(decoded)):
            yield match.span()


def text(value: str) -> str:
    """Free text, with every withheld value hidden."""
    _values.catch_up()
    spans = [*_values.occurrences(value), *_encoded(value)]
    if spans:
        names = [match.span() for match in _NAME_IN_TEXT.finditer(value) if match[0] in _values.public]
        name_ends = {at: end for start, end in names for at in range(start, end)}
        spans = [(start, end) for start, end in spans if end > name_ends.get(start, 0)]
    return _without(value, [*spans, *_shaped(value)])


def by_shape(value: str) -> str:
    """For killpoint's own options, which have to read the same in every shard of a run."""
    return _without(value, list(_shaped(value)))


def _without(value: str, spans: list[Span]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += [value[done:start], HIDDEN]
        done = max(done, end)
    return "".join([*parts, value[done:]])


publish([HIDDEN, HIDDEN.strip("<>"), "killpoint"])
