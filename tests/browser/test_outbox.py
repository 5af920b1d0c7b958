"""Between Enter and the server, in Chromium: slow sends, slow uploads, failures and reloads."""

from threading import Event

import pytest
from playwright.sync_api import expect

from tests.browsing import BOX, Held, ask, attach, enter, send

PENDING = ".pending .text"


def test_each_message_goes_as_it_stood_at_enter_behind_a_slow_send(page, stand_in):
    sends = Held(page, "**/turns")
    enter(page, "yes")
    enter(page, "no")
    page.keyboard.type("half a sen")

    expect(page.locator(PENDING)).to_have_text(["yes", "no"])
    expect(page.locator(".pending").first.get_by_text("Sending…")).to_be_visible()
    sends.release()

    expect(page.locator("[data-status=done] .question")).to_have_text(["yes", "no"])
    expect(page.locator(PENDING)).to_have_count(0)
    expect(page.locator(BOX)).to_have_value("half a sen")
    assert stand_in.last.messages == [("user", "yes"), ("model", "Answer to: yes"), ("user", "no")]


def test_a_message_waits_for_its_own_files_which_keep_the_order_chosen(page, stand_in):
    first_upload = Held(page, "**/attachments", times=1)
    attach(page, "first", "second")
    expect(page.locator("[name=attachment]")).to_have_count(1)
    enter(page, "compare")
    enter(page, "thanks")
    attach(page, "later")
    page.keyboard.type("half a sen")

    first_upload.release()

    expect(page.locator("[data-status=done] .question")).to_have_text(["compare", "thanks"])
    expect(page.locator(".turn .file")).to_have_text(["first.txt", "second.txt"])
    expect(page.locator("#unsent-files .file")).to_have_text(["later.txt"])
    expect(page.locator(BOX)).to_have_value("half a sen")


@pytest.mark.parametrize("new_chat", [True, False])
def test_pending_messages_outlive_a_reload_and_go_once(page, stand_in, new_chat):
    earlier = [] if new_chat else [ask(page, "start").locator(".question").inner_text()]
    Held(page, "**/turns", times=1)
    enter(page, "one")
    enter(page, "two")
    page.keyboard.type("draft")

    page.reload()

    expect(page.locator("[data-status=done] .question")).to_have_text([*earlier, "one", "two"])
    expect(page.locator(BOX)).to_have_value("draft")
    expect(page.locator("#chat-list a")).to_have_count(1)
    page.reload()
    expect(page.locator(BOX)).to_have_value("draft")
    expect(page.locator(PENDING)).to_have_count(0)
    page.errors.clear()


def test_failed_messages_wait_in_order_through_a_reload_and_leave_the_box_alone(page):
    ask(page, "start")
    sends = Held(page, "**/turns", times=1)
    for text in ("one", "two", "three"):
        enter(page, text)
    page.keyboard.type("draft")

    sends.fail()
    expect(page.locator(".pending[data-failed]")).to_have_count(3)
    page.reload()
    page.locator(".pending", has_text="two").get_by_role("button", name="Edit").click()
    page.get_by_role("button", name="Send again").first.click()

    expect(page.locator("[data-status=done] .question")).to_have_text(["start", "one", "three"])
    expect(page.locator(BOX)).to_have_value("two\n\ndraft")
    page.errors.clear()


@pytest.mark.parametrize("mishap", ["fails", "is cut by a reload"])
def test_a_message_is_not_sent_without_a_file_whose_upload(page, stand_in, mishap):
    uploads = Held(page, "**/attachments", times=1)
    attach(page, "lost", "kept")
    expect(page.locator("[name=attachment]")).to_have_count(1)
    enter(page, "compare")

    uploads.fail() if mishap == "fails" else page.reload()

    expect(page.locator(BOX)).to_have_value("compare")
    expect(page.locator("#unsent-files .file")).to_have_text(["kept.txt"])
    expect(page.locator("#toast")).not_to_be_empty()
    assert stand_in.requests == []
    page.errors.clear()


def test_stop_puts_a_waiting_message_and_its_file_back_in_the_box_once(page, stand_in):
    stand_in.will("half", go_on := Event(), " done")
    send(page, "go")
    attach(page, "secret")
    waiting = send(page, "never mind")
    page.fill(BOX, "typed since")

    with page.expect_response("**/withdrawn/delete"):
        waiting.get_by_role("button", name="Stop").click()
    go_on.set()

    for _ in range(2):
        expect(page.locator(".turn .answer")).to_have_text(["half done"])
        expect(page.locator(BOX)).to_have_value("never mind\n\ntyped since")
        expect(page.locator("#unsent-files .file")).to_have_text(["secret.txt"])
        page.reload()
    assert len(stand_in.requests) == 1


def test_a_cut_network_in_mid_reply_says_so_until_it_is_back(page, stand_in):
    stand_in.will("half", go_on := Event(), " done")
    expect(send(page, "go").locator(".answer")).to_have_text("half")
    expect(page.get_by_text("Reconnecting…")).to_be_hidden()

    page.route("**/updates?*", lambda route: route.abort())
    page.reload()
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    page.unroute("**/updates?*")

    expect(page.get_by_text("Reconnecting…")).to_be_hidden()
    go_on.set()
    expect(page.locator(".answer")).to_have_text("half done")
    page.errors.clear()


def test_a_stream_that_goes_silent_says_so(page, stand_in, monkeypatch):
    monkeypatch.setattr("replies.watching.HEARTBEAT_SECONDS", 60)
    stand_in.will("half", Event())

    send(page, "go")

    expect(page.get_by_text("Reconnecting…")).to_be_visible()
