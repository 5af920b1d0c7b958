import pytest

from rendering import Frame, offload, parsing, render
from tests.rendering.answers import CHINESE, ENGLISH, Html, Page, uncoloured

SHAPES = {
    "code": ("```python\n", "total = add(total, 12)  # More.\n\n"),
    "fences in code": ("````md\n", "```\nsome text\n```\n\n"),
    "table": ("| a | b |\n|---|---|\n", "| one | **two** |\n"),
    "list": ("", "- An item with **bold** text\n"),
    "loose list": ("", "1. An item\n\n   and more of it\n\n"),
    "paragraph": ("", "Some *marked* words, $x$ and more. "),
    "paragraphs": ("", "一段**很短**的话。\n\n"),
}


@pytest.mark.parametrize("answer", [ENGLISH, CHINESE], ids=["English", "Chinese"])
@pytest.mark.parametrize("step", [1, 3, 7, 50, 5000])
def test_every_frame_shows_what_a_reload_would(answer, step):
    page = Page()
    for end in range(step, len(answer) + step, step):
        page.feed(answer[:end])
        if not answer[:end].endswith("`"):  # Half a closing fence is held back.
            assert uncoloured(page.html) == uncoloured(render(answer[:end]))
    assert page.html == render(answer)


def test_a_block_is_settled_as_soon_as_the_next_one_starts():
    page = Page()
    page.feed("One.")
    assert page.feed("One.\n\nTw") == Frame(render("One."), render("Tw"))


def test_a_reader_who_joins_late_gets_all_but_the_last_block_settled():
    frame = Page().feed("One.\n\n- Two\n\n```\nthree\n\nfour")
    assert frame == Frame(render("One.\n\n- Two"), render("```\nthree\n\nfour"))


def test_plain_words_are_typed_without_rendering():
    page = Page()
    page.feed("This is plain prose ")
    assert page.feed("This is plain prose and more") == Frame(typed=" and more")
    assert page.feed("This is plain prose and more") == Frame()


@pytest.mark.parametrize(("start", "unit"), SHAPES.values(), ids=SHAPES)
def test_work_and_bytes_sent_grow_in_step_with_the_answer(start, unit, monkeypatch):
    monkeypatch.setattr(offload, "LONG_CHARACTERS", 10**6)  # All parsing happens where it can be counted.
    parsed = []
    hide = parsing.hide_literals
    monkeypatch.setattr(
        parsing, "hide_literals", lambda text, **options: parsed.append(len(text)) or hide(text, **options)
    )

    def cost(length):
        parsed.clear()
        page = Page().follow(start + unit * (length // len(unit)), step=50)
        return sum(parsed), page.sent

    for small, large in zip(cost(25_000), cost(100_000), strict=True):
        assert large < 5 * small  # Quadratic work would be 16 times as much.


@pytest.mark.parametrize("shape", ["code", "table", "list", "paragraph"])
def test_a_long_block_never_lags_and_its_end_shows_at_once(shape):
    start, unit = SHAPES[shape]
    text = start + unit * 600 + "Last"
    page = Page().follow(text, step=50)
    assert Html(page.html).text.split()[-1] == "Last"

    text += "\n```\n\nAfter" if shape == "code" else "\n\nAfter"
    assert page.feed(text).tail == "<p>After</p>\n"
    assert page.html == render(text)
