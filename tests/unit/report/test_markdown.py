"""Any text can be put into Markdown, and stays that text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report_support import rendered

from killpoint.report import markdown


@pytest.mark.parametrize(
    "word", ["https://example.com/a", "www.example.com", "@someone", "a@b.cd", "#12", ":x:"]
)
def test_what_github_would_link_is_code(word):
    assert [code.text for code in rendered(markdown.escape(f"see {word} now")).all("code")] == [word]


@settings(deadline=None, database=None, derandomize=True)
@given(st.text("\\`*_[]()<>|&~#!-+=.:/@1a; \n", min_size=1, max_size=12).filter(str.strip))
def test_markdown_reads_as_it_was_written(words):
    escaped = markdown.escape(words)
    for source in (escaped, f"- {escaped}", f"## {escaped}", markdown.table([""], [[escaped]])):
        assert rendered(source).text.replace(" ", "") == "".join(words.split())
