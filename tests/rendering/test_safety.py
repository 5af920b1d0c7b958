import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rendering import render
from tests.rendering.answers import CHINESE, ENGLISH, FRAGMENTS, Html, Page, uncoloured

TAG = re.compile(
    r"a|b|blockquote|br|button|code|del|div|em|h[1-6r]|i|input|li|[ou]l|p|pre|span|strong"
    r"|t(able|body|head|[dhr])|m(?!eta|arquee|glyph)[a-z]+"
)
FORBIDDEN_ATTRIBUTE = re.compile(r"on.*|(data-)?hx-.*|id|name|style|src.*|action|xlink.*")

answers = st.lists(st.sampled_from(FRAGMENTS), min_size=5, max_size=30).map("".join)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def assert_harmless(html):
    page = Html(html)
    assert not page.open
    for tag, attributes in page.elements:
        assert TAG.fullmatch(tag)
        assert not any(map(FORBIDDEN_ATTRIBUTE.fullmatch, attributes))
        assert attributes.get("href", "https://").startswith(("http://", "https://", "mailto:"))
    assert not re.search("[\0\ud800-\udfff\ufdd0-\ufdef]", html)


@seeded
@given(answers)
def test_no_answer_cut_at_any_point_yields_a_script_or_an_exception(answer):
    page = Page()
    for end in range(len(answer) + 1):
        assert_harmless(render(answer[:end]))
        frame = page.feed(answer[:end])
        assert_harmless(frame.settled + (frame.tail or ""))


@settings(seeded, max_examples=500)
@given(answers | st.sampled_from([ENGLISH, CHINESE]), st.integers(1, 40))
def test_streaming_ends_in_the_same_html_as_a_reload(answer, step):
    answer += "\n\nThe **end**"
    assert uncoloured(Page().follow(answer, step).html) == uncoloured(render(answer))


@pytest.mark.parametrize(
    "unit",
    ["$", "$a ", "$$a ", r"\(a ", r"\[a ", "[", "[a](", ">", "> - ", "*a ", "`a``", "<", "a@b.c ", " "],
)
def test_thousands_of_openings_are_harmless(unit):
    html = render(unit * 10_000 + "end")
    assert_harmless(html)
    assert "end" in html
    assert len(html) < 10 * len(unit) * 10_000


def test_a_wide_table_of_empty_rows_is_not_blown_up():
    text = "|a" * 3000 + "\n" + "|-" * 3000 + "\n" + "a\n" * 3000
    assert len(render(text)) < 10 * len(text)


@pytest.mark.parametrize(
    "latex",
    [
        "{" * 30_000 + "a" + "}" * 30_000,
        "{" * 1900 + "a" + "}" * 1900,
        r"\not" * 900 + " a",
        r"\def\a{\a\a}\a",
        r"\newcommand{\a}[1]{\a{#1#1}}\a{x}",
        r"\href{javascript:alert(1)}{a}",
    ],
    ids=["long", "deep", "chained", "recursive", "doubling", "link"],
)
def test_hostile_latex_is_shown_as_typed(latex):
    assert Html(render(f"$${latex}$$")).text == f"$${latex}$$\n"
