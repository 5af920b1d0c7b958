"""Long chats, scrolling and copying in Chromium."""

from threading import Event

from playwright.sync_api import expect

from tests.browsing import ask, send
from tests.seeding import seed_chat
from tests.servers import eventually

CODE = "Try:\n\n```python\nprint({n})\n```"
HAS_SCROLLED_UP = "(box, by) => box.scrollTop <= Math.max(0, box.scrollHeight - box.clientHeight - by)"


def lines(first, last):
    return [step for n in range(first, last + 1) for step in (f"line {n}\n\n", 0.002)]


def top_of(locator):
    return locator.bounding_box()["y"]


def test_a_long_chat_opens_at_its_end_and_loads_older_turns_without_a_jump(page, app):
    page.goto(seed_chat(app, 2000, answer=CODE))
    expect(page.locator("#turn-2000")).to_be_in_viewport()
    expect(page.locator(".turn")).to_have_count(28)

    before = page.evaluate(
        "() => { $('#scroller').scrollTop = 0; return $('#turn-1973').getBoundingClientRect().top }"
    )

    expect(page.locator(".turn")).to_have_count(48)
    assert abs(top_of(page.locator("#turn-1973")) - before) <= 1
    expect(ask(page, "and now")).to_be_in_viewport()


def test_a_link_opens_the_middle_and_sending_from_there_goes_to_the_end(page, app):
    page.goto(f"{seed_chat(app, 200)}?turn=50#turn-50")
    expect(page.locator("#turn-50")).to_be_in_viewport()

    page.fill("[name=message]", "latest")
    page.press("[name=message]", "Enter")

    expect(page.get_by_text("Answer to: latest")).to_be_in_viewport()
    expect(page.locator("#turn-50")).to_have_count(0)
    expect(page.locator("#turn-200")).to_have_count(1)


def test_streaming_follows_the_end_but_never_drags_a_reader_who_scrolled_up(page, stand_in):
    stand_in.will(*lines(1, 50), go_on := Event(), *lines(51, 300))
    turn = send(page, "go")
    expect(page.get_by_text("line 50", exact=True)).to_be_in_viewport()
    page.mouse.move(700, 300)
    page.mouse.wheel(0, -600)
    expect(page.locator("#to-latest")).to_be_visible()
    eventually(lambda: page.locator("#scroller").evaluate(HAS_SCROLLED_UP, 600))
    before = top_of(turn)

    go_on.set()
    expect(turn).to_have_attribute("data-status", "done")

    assert top_of(turn) == before
    page.click("#to-latest")
    expect(page.get_by_text("line 300", exact=True)).to_be_in_viewport()


def test_the_answer_to_an_edited_message_is_followed(page, stand_in):
    ask(page, "go").get_by_title("Edit message").click()
    stand_in.will(*lines(1, 50))

    page.get_by_role("button", name="Send as a new version").click()

    expect(page.get_by_text("line 50", exact=True)).to_be_in_viewport()


def test_the_window_marker_moves_as_the_chat_grows(page, app):
    page.goto(seed_chat(app, 400, answer="word " * 40))

    ask(page, "one more")

    expect(page.locator("#window-marker + .turn .question")).to_have_text(["q392"])
    page.get_by_role("button", name="Use the whole chat").click()
    expect(page.locator("#window-marker")).to_have_count(0)


def test_a_huge_message_is_folded_but_whole(page):
    text = "\n".join(f"line {n}" for n in range(8000))
    page.locator("[name=message]").evaluate("(box, text) => { box.value = text }", text)
    page.press("[name=message]", "Enter")
    expect(page.locator("[data-status=done]")).to_have_count(1)

    page.reload()

    assert page.locator(".turn").bounding_box()["height"] < 500
    page.click(".fold summary")
    assert page.locator(".question").inner_text() == text


def test_code_and_the_answers_source_can_be_copied(page, stand_in):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    source = "Use **this**:\n\n```sh\ngrep '\\[ok\\]' log\n```"
    stand_in.will(source)
    turn = ask(page, "how?")

    for label, copied in [("Copy the code", "grep '\\[ok\\]' log"), ("Copy the answer", source)]:
        turn.get_by_title(label).click()
        expect(turn.get_by_title(label)).to_have_attribute("data-copied", "")
        assert page.evaluate("navigator.clipboard.readText()").strip() == copied


def test_search_opens_by_shortcut_and_jumps_to_the_turn(page, app):
    seed_chat(app, 100)

    page.keyboard.press("Control+K")
    page.locator("[name=q]").press_sequentially("q37")
    page.locator("main mark", has_text="q37").click()

    expect(page.locator("#turn-37")).to_be_in_viewport()
