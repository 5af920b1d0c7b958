"""Replies in Chromium: refreshes, second tabs, dropped connections and restarts."""

from threading import Event

import pytest
from playwright.sync_api import expect

from tests.browsing import DESKTOP, PHONE, ask, send
from tests.servers import Nginx
from tests.stand_in import Thought

RICH = """# Plan

A **first** paragraph, then `code` and $x^2$.

- one
- two with *style*

| a | b |
|---|---|
| 1 | 2 |

```python
def f():
    return 1
```

最后**“一段”**话。"""


def numbers(first, last):
    return " ".join(map(str, range(first, last + 1)))


def counting(first, last):
    return [step for n in range(first, last + 1) for step in (f"{n} ", 0.01)]


def done(turn):
    expect(turn).to_have_attribute("data-status", "done")


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["1280", "390"])
def test_the_main_flow(site, open_page, stand_in, device):
    page = open_page(site, **device)
    stand_in.will(Thought("hmm"), go_on := Event(), "Hello there")
    turn = send(page, "Hi")
    expect(turn).to_contain_text("Thinking…")
    expect(page.locator("[name=message]")).to_have_value("")
    assert "/c/" in page.url
    go_on.set()
    done(turn)
    expect(page.locator("#announcer")).to_have_text("The answer is ready.")
    expect(page.locator("h1")).to_have_text("Hi")

    turn.get_by_title("Edit message").click()
    page.fill("[name=question]", "Hello")
    page.get_by_role("button", name="Send as a new version").click()
    expect(page.locator(".answer")).to_have_text("Answer to: Hello")
    page.get_by_title("Regenerate").click()
    expect(page.locator("[data-status=done] .pager")).to_have_text("3/3")
    page.get_by_title("Previous version").click()
    expect(page.locator(".pager")).to_have_text("2/3")

    page.get_by_title("Chat menu").click()
    page.fill("[name=title]", "Greetings")
    page.press("[name=title]", "Enter")
    expect(page.locator("#chat-list a")).to_have_text("Greetings")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.get_by_title("Chat menu").click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".question")).to_have_text("Hello")


def test_a_reload_in_mid_reply_shows_the_text_so_far_and_then_the_rest_once(page, stand_in):
    stand_in.will(*counting(1, 12), go_on := Event(), *counting(13, 39), finish := Event(), "40")
    answer = send(page, "count").locator(".answer")
    expect(answer).to_have_text(numbers(1, 12))

    page.reload()
    expect(answer).to_have_text(numbers(1, 12))
    go_on.set()
    expect(answer).to_have_text(numbers(1, 39))
    finish.set()

    expect(page.locator("[data-status=done] .answer")).to_have_text(numbers(1, 40))


def test_leaving_in_mid_reply_loses_nothing(page, stand_in):
    stand_in.will(*counting(1, 5), go_on := Event(), *counting(6, 40))
    expect(send(page, "count").locator(".answer")).to_have_text(numbers(1, 5))

    page.click("#new-chat")
    go_on.set()
    page.click("#chat-list a")

    expect(page.locator("[data-status=done] .answer")).to_have_text(numbers(1, 40))


def test_a_dropped_connection_comes_back_by_itself(serve, open_page, stand_in, tmp_path):
    with Nginx(tmp_path / "nginx", serve()) as proxy:
        page = open_page(proxy)
        stand_in.will(*counting(1, 5), go_on := Event(), *counting(6, 20), finish := Event())
        turn = send(page, "count")
        expect(turn.locator(".answer")).to_have_text(numbers(1, 5))

        proxy.kill()
        go_on.set()
        proxy.start()

        expect(turn.locator(".answer")).to_have_text(numbers(1, 20))
        finish.set()
        done(turn)
    page.close()
    page.errors.clear()


def test_a_tab_from_before_a_restart_keeps_its_text_while_the_server_is_down_and_then_sends(serve, open_page):
    server = serve()
    page = open_page(server)
    for text in "abc":
        ask(page, text)

    server.kill()
    page.fill("[name=message]", "still here?")
    page.press("[name=message]", "Enter")
    expect(page.locator("#toast")).to_contain_text("could not be reached")
    server.start()
    page.press("[name=message]", "Enter")

    expect(page.locator("[data-status=done] .question")).to_have_text(["a", "b", "c", "still here?"])
    page.errors.clear()


def test_escape_stops_and_continue_goes_on(page, stand_in):
    stand_in.will(*counting(1, 7), Event())
    turn = send(page, "count")
    expect(turn.locator(".answer")).to_have_text(numbers(1, 7))

    page.keyboard.press("Escape")
    expect(turn).to_have_attribute("data-status", "stopped")
    page.reload()
    stand_in.will(*counting(8, 10))
    turn.get_by_role("button", name="Continue").click()

    expect(page.locator("[data-status=done] .answer")).to_have_text(numbers(1, 10))


def test_messages_from_two_tabs_wait_in_order_and_both_tabs_catch_up(page, stand_in):
    ask(page, "start")
    other = page.context.new_page()
    other.goto(page.url)
    stand_in.will("first ", go_on := Event(), "answer")

    send(page, "one")
    send(other, "two")
    expect(other.locator("[data-status=waiting]")).to_have_count(1)
    send(page, "three")
    expect(page.locator("[name=message]")).to_have_value("")
    go_on.set()

    for tab in (page, other):
        expect(tab.locator("[data-status=done] .answer")).to_have_text(
            ["Answer to: start", "first answer", "Answer to: two", "Answer to: three"]
        )
    assert ("model", "first answer") in stand_in.requests[2].messages


def test_an_idle_tab_holds_no_connection_yet_learns_of_a_deleted_turn(page):
    turn = ask(page, "drop")
    ask(page, "keep")
    other = page.context.new_page()
    with other.expect_response("**/c/*/updates*") as poll:
        other.goto(page.url)
    assert poll.value.status == 204

    page.on("dialog", lambda dialog: dialog.accept())
    turn.get_by_title("More").click()
    page.get_by_role("button", name="Delete message and answer").click()

    for tab in (page, other):
        expect(tab.locator(".question")).to_have_text(["keep"])
    expect(page.locator("h1")).to_have_text("keep")


def test_streaming_keeps_a_selection_and_ends_in_the_same_html_as_a_reload(page, stand_in):
    pieces = [step for start in range(0, len(RICH), 4) for step in (RICH[start : start + 4], 0.02)]
    stand_in.will(*pieces[:40], go_on := Event(), *pieces[40:], finish := Event())
    turn = send(page, "plan")
    turn.locator(".answer > p strong").select_text()

    go_on.set()
    expect(turn.locator(".answer")).to_contain_text("话。")
    while_streaming = turn.locator(".answer").inner_text()
    finish.set()
    done(turn)

    assert page.evaluate("getSelection().toString()") == "first"
    assert while_streaming == turn.locator(".answer").inner_text()
    streamed = turn.locator(".answer").inner_html()
    page.reload()
    assert streamed.replace(' class=""', "") == turn.locator(".answer").inner_html()


def test_the_chat_works_without_javascript(site, open_page, stand_in):
    page = open_page(site, java_script_enabled=False)
    stand_in.will("slow ", go_on := Event(), "answer")

    page.fill("[name=message]", "hello")
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.locator(".turn")).to_have_attribute("data-status", "streaming")
    go_on.set()

    expect(page.locator("[data-status=done] .answer")).to_have_text("slow answer")
