"""Hebrew and Arabic in Chromium, judged by where the words are drawn."""

from tests.browsing import ask

MIXED = "אני אוהב Python מאוד"
ANSWER = f"""{MIXED}

Plain English first

- {MIXED}

| {MIXED} |
|-|

> {MIXED}
> ```
> one(שלום) two
> ```"""
LEFT_OF_WORD = """(element, word) => {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (!texts.nextNode().data.includes(word));
    const range = new Range(), start = texts.currentNode.data.indexOf(word);
    range.setStart(texts.currentNode, start);
    range.setEnd(texts.currentNode, start + word.length);
    return range.getBoundingClientRect().left;
}"""


def left_to_right(element, text):
    return sorted(text.split(), key=lambda word: element.evaluate(LEFT_OF_WORD, word))


def direction_of(element):
    return element.evaluate("element => getComputedStyle(element).direction")


def test_each_block_and_text_box_takes_its_own_direction_and_code_keeps_its(page, stand_in):
    stand_in.will(ANSWER)
    turn = ask(page, f"{MIXED}\nPlain English first")

    for place in (".question", ".answer > p", ".answer li", ".answer th", ".answer blockquote"):
        assert left_to_right(turn.locator(place).first, MIXED) == MIXED.split()[::-1], place
    for place in (".question", ".answer"):
        assert left_to_right(turn.locator(place), "Plain English first") == ["Plain", "English", "first"]
    assert left_to_right(turn.locator("pre"), "one two") == ["one", "two"]
    assert direction_of(turn.locator("pre")) == "ltr"

    page.fill("[name=message]", MIXED)
    turn.locator(".i-edit").click()
    for place in ("[name=message]", "[name=question]", "#chat-header h1", "#chat-list [aria-current] span"):
        assert direction_of(page.locator(place)) == "rtl", place
