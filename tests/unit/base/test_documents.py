"""Bytes into text, and the files that are another program's to understand."""

import json

import pytest
import yaml

from killpoint.base import documents
from killpoint.base.errors import UsageError
from killpoint.results import known


@pytest.fixture
def write(tmp_path):
    def write(raw):
        (path := tmp_path / "f").write_bytes(raw)
        return path

    return write


@pytest.mark.parametrize("text", ["", "a", "é 🚀\x7f\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "utf-8"), *(("\ufeff", e) for e in ("utf-8", "utf-16-le", "utf-16-be"))]
)
def test_the_encodings_that_kubectl_reads(write, text, mark, encoding):
    assert documents.read_text(write((mark + text).encode(encoding))) == text


@pytest.mark.parametrize("raw", ["a: é\n".encode("cp1252"), "a: é".encode()[:-1]])
def test_no_other_encoding_is_guessed(write, raw):
    with pytest.raises(UsageError, match="f: byte 3 is not UTF-8"):
        documents.read_text(write(raw))


def test_json_is_respelt_so_that_a_yaml_parser_reads_the_same_text():
    value = {"a": "🚀 \x7f \x85 \u2028 \\ud83d\\ude80"}
    assert yaml.load(documents.as_yaml(json.dumps(value)), yaml.CSafeLoader) == value


def test_settings_have_no_dates_and_no_numbers_in_base_60(write):
    settings = documents.mapping(write(b"a: [12:30, 1:2.5, 2024-01-02, =, 3, .5, true]"))
    assert settings == {"a": ["12:30", "1:2.5", "2024-01-02", "=", 3, 0.5, True]}


def test_a_comment_in_json_is_named(write):
    with pytest.raises(UsageError, match="JSON has no comments"):
        documents.mapping(write(b'// exported\n{\n  "a": 1\n}'))


def test_a_schema_that_a_tool_wrote_as_a_float(write):
    assert known.load(write(b'{"schema": 1.0, "known": []}')) == []
