"""Where text holds what looks like a secret. Each pattern takes linear time: a subject writes the text."""

import base64
import re
from collections.abc import Iterator
from functools import lru_cache

Span = tuple[int, int]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_NAME = re.compile(
    r"(password|passwd|passphrase|secret|token|credentials?|authorization)\b|\bpass$| pwd$|^auth$"
    r"|(api|access|secret|private|account|signing|encryption|license|client|auth|master|tls|ssh) ?key\b"
)
# The name is about a secret, as in `tokenFile` and `secretKeyRef.PASSWORD`.
_ABOUT = re.compile(
    r"\bref\b|^no |\b(file|path|dir|name|namespace|id|url|uri|endpoint|type|mode|provider|class|enabled"
    r"|stdin|ttl|seconds|timeout|interval|expiration|length|size|count)$"
)
_NO_VALUE = re.compile(r"(?i:true|false|null|none|)|\$[A-Z_][A-Z\d_]*|\$[a-z_]+|\$[({].*|\{\w+\}|<hidden>")
_HINT = re.compile("pass|pwd|secret|token|credential|auth|key")

_SETTING = re.compile(r"""(?<![\w.-])([\w.-]++)(\\*+["']?[ \t]*+(?::|=(?!=))[ \t]*+|[ \t]++(?![-|;&]))""")
_ENV_ENTRY = re.compile(r"""(?i:name)[\\"']*+: ?[\\"']*+([\w.-]++)[\\"',\s]++(?i:value)[\\"']*+: ?""")
_OPTION_ITEM = re.compile(r"""(?<![\w.-])(--[\w.-]++)(?:\\*+["'],\s*+(?=[\\"'])|\n *+- )(?![\\"']*+--)""")
_LITERAL = re.compile(r"""--from-literal[= ]["']?[\w.-]++=""")
_QUOTED = re.compile(r""""((?:\\.|[^"\\\n])*+)|'([^'\n]*+)|\\++"((?:[^"\\\n]|\\++(?!"))*+)""")
_BARE = re.compile(r"""((?:(?:Bearer|Basic) )?(?:[^\s"'\\]|\\[^\s"])*+)""")
_LINE = re.compile(r"[^\r\n]*[^\s]|")
_BLOCK = re.compile(r"[|>][-+]?\r?\n([ \t]++)(.*+(?:\n\1.*+)*+)")
_PROSE = re.compile(r"[A-Za-z][a-z]*+ \S")

# Each has a text that it cannot match without, and hides its first group.
_SHAPES = [
    ("earer ", re.compile(r"\b[Bb]earer ++(?![a-z]{1,15}\b(?![-.~+/]\w))([\w.~+/-]{8,}+=*)")),
    ("eyJ", re.compile(r"(?<![\w-])(eyJ[\w-]{5,}+\.[\w-]{5,}+\.[\w-]*+)")),
    ("@", re.compile(r"://[^\s/:@]*+:([^\s/\"']+)@")),
    ("PRIVATE KEY", re.compile(r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\Z))")),
    # The kept end of an output can begin within a key, or any other secret.
    ("left out]", re.compile(r"\A\[\d+ earlier bytes left out\]\n(\S++(?:\n[\w+/=]{20,}+(?=\n))*+)")),
]
_ENCODED_PEM = re.compile(r"LS0tLS1CRUdJTi[A-Za-z\d+/]{50,}+=*")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    words = " ".join(_WORD.findall(name)).lower()
    return bool(_SECRET_NAME.search(words) or name.endswith("_KEY")) and not _ABOUT.search(words)


def is_value(value: str) -> bool:
    """False for a switch, a shell variable or a blank, which say nothing."""
    return not _NO_VALUE.fullmatch(value)


def spans(text: str) -> Iterator[Span]:
    for hint, shape in _SHAPES:
        if hint in text:
            yield from (match.span(1) for match in shape.finditer(text) if is_value(match[1]))
    for match in _ENCODED_PEM.finditer(text):
        if b"PRIVATE KEY" in base64.b64decode(match[0][:64]):
            yield match.span()
    if _HINT.search(text.lower()):
        for start, end in (*_settings(text), *_in_manifests(text), *_literals(text)):
            if is_value(text[start:end]):
                yield start, end


def _value(text: str, at: int, *, whole_line: bool = False) -> Span:
    if block := _BLOCK.match(text, at):
        return block.span(2)
    match = _QUOTED.match(text, at) or (_LINE if whole_line else _BARE).match(text, at)
    assert match
    return match.span(match.lastindex or 0)


def _settings(text: str) -> Iterator[Span]:
    """`name=value`, `name: value`, `--name value`, and `dotted.name value` on a line of its own."""
    done = 0
    for match in _SETTING.finditer(text):
        name, separator = match[1], match[2]
        if match.start() < done or not is_secret_name(name):
            continue
        before = text[max(0, match.start() - 80) : match.start()]
        starts_line = not before.rpartition("\n")[2].strip()
        if separator.isspace() and not (name.startswith("--") or (starts_line and "." in name.strip("."))):
            continue
        if separator == ": " and not starts_line and _PROSE.match(text, match.end()):
            continue  # failed to get token: connection refused
        if separator == ":" and text.startswith("//", match.end()):
            continue
        if before.endswith(("'", '"')) and separator == "=":  # the quotes are around the whole setting
            start, done = _value(text, match.start() - 1 - before.endswith('\\"'))
            start = match.end()
        else:
            is_shell = name.startswith("-") or (name.isupper() and separator == "=")
            start, done = _value(text, match.end(), whole_line=starts_line and not is_shell)
        if not text.startswith(("{", "["), match.end()) or ":" not in separator:  # or it holds more settings
            yield start, max(start, done)
        else:
            done = 0


def _in_manifests(text: str) -> Iterator[Span]:
    """A container's variables and arguments, as kubectl or an error message prints them."""
    for match in (*_ENV_ENTRY.finditer(text), *_OPTION_ITEM.finditer(text)):
        if is_secret_name(match[1]):
            yield _value(text, match.end())


def _literals(text: str) -> Iterator[Span]:
    """What `kubectl create secret` is given, which is secret before any Secret is seen."""
    for command in re.finditer(r"\bsecret generic\b(?:\\\n|[^\n;|&])*+", text):
        for match in _LITERAL.finditer(text, *command.span()):
            start, end = _value(text, match.end())
            if end - start >= 8:
                yield start, end
