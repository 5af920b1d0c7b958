"""What a chat's first frame shows, and how little a new turn disturbs."""

import json

from playwright.sync_api import expect

from tests.browsing import Held, ask
from tests.seeding import seed_chat


def test_a_tall_screen_opens_full_and_nothing_moves_when_older_turns_come(site, open_page, app):
    page = open_page(site, viewport={"width": 1280, "height": 2000})
    older = Held(page, "**/older")

    page.goto(seed_chat(app, 100, answer="word " * 200))

    expect(page.locator("#turn-100")).to_be_in_viewport(ratio=1)
    expect(page.locator(".older")).not_to_be_in_viewport()
    opened_with, place = page.locator(".turn").count(), page.locator("#turn-100").bounding_box()["y"]
    assert opened_with < 10

    older.release()

    expect(page.locator(".turn")).to_have_count(opened_with + 20)
    assert abs(page.locator("#turn-100").bounding_box()["y"] - place) <= 1


def test_the_welcome_shows_whenever_a_chat_has_no_turns(page):
    expect(page.locator(".welcome")).to_be_visible()
    turn = ask(page, "Hello")
    expect(page.locator(".welcome")).to_be_hidden()

    page.on("dialog", lambda dialog: dialog.accept())
    turn.get_by_title("More").click()
    turn.get_by_text("Delete message and answer").click()

    expect(page.locator(".welcome")).to_be_visible()


def test_a_new_turn_restyles_none_of_the_old_ones(page, app, browser):
    page.goto(seed_chat(app, 10, answer="*word* " * 50))
    expect(page.locator(".answer em")).to_have_count(500)
    expect(page.locator("#turn-10")).to_be_in_viewport()

    browser.start_tracing(page=page, categories=["devtools.timeline"])
    ask(page, "Hello")
    events = json.loads(browser.stop_tracing())["traceEvents"]

    restyles = [event["args"] for event in events if event["name"] == "UpdateLayoutTree"]
    assert 0 < max(restyle.get("elementCount", 0) for restyle in restyles) < 250
