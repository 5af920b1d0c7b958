"""A chat page that is used before its last scripts, or its older turns, have arrived."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from database import db, writing
from models import Chat
from tests.browsing import BOX, Held, attach, enter
from tests.seeding import seed_chat
from tests.servers import eventually


@contextmanager
def still_loading(page, address):
    scripts = Held(page, "**/chat-rest.js*", times=1)
    page.goto(address, wait_until="commit")
    eventually(lambda: page.evaluate("typeof scrolling") == "object")
    yield
    scripts.release()
    page.wait_for_load_state()


def test_early_messages_are_sent_and_what_follows_them_is_a_draft(page, app):
    with still_loading(page, seed_chat(app, 1)):
        page.keyboard.type("one\ntwo")
        page.click("#composer .i-send")
        page.locator(BOX).press_sequentially("three")

    expect(page.locator("[data-status=done] .question")).to_have_text(["q1", "one", "two"])
    page.reload()
    expect(page.locator(BOX)).to_have_value("three")


@pytest.mark.parametrize(("typed", "kept"), [("new", "new"), ("/name\n", "/name")])
def test_early_typing_that_is_no_message_yet_is_a_draft(page, app, typed, kept):
    with still_loading(page, seed_chat(app, 1)):
        page.locator(BOX).press_sequentially(typed)

    page.reload()
    expect(page.locator(BOX)).to_have_value(kept)


def test_early_typing_neither_replaces_a_draft_nor_sends_it(page, app):
    page.goto(seed_chat(app, 1))
    page.fill(BOX, "draft")

    with still_loading(page, page.url):
        enter(page, "new")

    expect(page.locator(BOX)).to_have_value("draft\n\nnew")


def test_early_typing_does_not_double_a_withdrawn_message(page, app):
    address = seed_chat(app, 1)
    with app.app_context(), writing():
        db.session.execute(update(Chat).values(withdrawn=[{"turn": 9, "text": "stopped", "files": []}]))

    with still_loading(page, address):
        page.keyboard.type("new")

    assert sorted(page.input_value(BOX).split()) == ["new", "stopped"]


def test_an_early_file_goes_with_its_message(page, app):
    with still_loading(page, seed_chat(app, 1)):
        attach(page, "notes")

    enter(page, "Read this")

    expect(page.locator("#turn-2")).to_contain_text("notes.txt")


def test_an_early_click_opens_a_chats_menu(page, app):
    with still_loading(page, seed_chat(app, 1)):
        page.click(".chat-row > button")

    expect(page.locator("#row-menu")).to_be_visible()


def test_older_turns_that_failed_to_come_are_fetched_again_on_the_way_up(page, app):
    older = Held(page, "**/older", times=1)
    page.goto(seed_chat(app, 100, answer="word " * 200))
    older.fail()
    expect(page.locator("#toast")).to_contain_text("could not be reached")
    page.errors.clear()

    page.locator(".older").scroll_into_view_if_needed()

    expect(page.locator(".turn")).to_have_count(25)


def test_an_early_message_is_sent_even_if_the_scripts_never_come(page, app):
    scripts = Held(page, "**/chat-rest.js*", times=1)
    page.goto(seed_chat(app, 1), wait_until="commit")
    eventually(lambda: page.evaluate("typeof scrolling") == "object")
    enter(page, "early")

    scripts.fail()

    expect(page.locator(".question")).to_have_text(["q1", "early"])
    page.errors.clear()
