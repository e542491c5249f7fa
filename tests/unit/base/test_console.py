"""No text reaches a CI log as a command."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from killpoint.base.console import for_log

PIECES = [*":#[] \t\n\r\x0c\x85\xa0\u200b\u3000x", "::", "##", "vso", "teamcity", "error"]


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_line_is_a_command(text):
    shown = for_log(text)
    for line in shown.replace("\u200b", "").splitlines():
        assert not line.lstrip().startswith("::")
        assert not re.search(r"##(vso|teamcity)?\[", line)
    assert for_log(shown) == shown


@pytest.mark.parametrize("text", ["std::vector::at", "dial [::1]:443", "## Steps [1]", "a\n  b: c", "größe"])
def test_ordinary_text_is_left_alone(text):
    assert for_log(text) == text


def test_a_command_can_still_be_read():
    assert for_log("  ::error::x ##[error]y") == r"  \x3a:error::x \x23#[error]y"
