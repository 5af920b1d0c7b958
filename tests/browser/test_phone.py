"""By touch at 390 px, the flows that other tests try at a desk."""

from threading import Event

from playwright.sync_api import expect

from tests.browser.test_every_page import problems_of
from tests.browsing import PHONE, attach, send


def test_attach_stop_edit_preview_and_share(site, open_page, stand_in):
    page = open_page(site, **PHONE)
    attach(page, "tides")
    stand_in.will("```html\n<p>High water</p>\n```\n\nAnd then", never := Event())
    turn = send(page, "When?")
    expect(turn).to_contain_text("And then")
    turn.get_by_role("button", name="Stop").tap()
    expect(turn).to_have_attribute("data-status", "stopped")
    never.set()

    turn.get_by_title("Edit message").tap()
    expect(page.get_by_label("Remove tides.txt")).to_be_visible()
    assert problems_of(page) == []
    turn.get_by_role("button", name="Preview").tap()
    expect(page.frame_locator("#preview iframe.drawn").get_by_text("High water")).to_be_in_viewport()
    page.locator("#preview").get_by_role("button", name="Close").tap()

    page.get_by_title("Chat menu").tap()
    page.get_by_role("link", name="Share").tap()
    page.get_by_label("Include files and images").tap()
    page.get_by_role("button", name="Create link").tap()
    page.get_by_role("link", name="View").tap()
    expect(page.locator("#shared-chat .file")).to_have_text("tides.txt")


def test_memory_and_search_open_from_the_drawer(site, open_page):
    page = open_page(site, **PHONE)
    expect(send(page, "I live in Whitby.")).to_have_attribute("data-status", "done")

    page.tap("#open-sidebar")
    page.tap("#open-memory")
    page.locator("#about-you li").get_by_title("Remove").tap()
    expect(page.get_by_role("button", name="Undo")).to_be_in_viewport()
    button = page.locator("#open-sidebar").bounding_box()
    assert page.locator("main").bounding_box()["y"] >= button["y"] + button["height"]

    page.tap("#open-sidebar")
    page.tap("#search-chats")
    page.fill("[name=q]", "Whitby")
    page.tap(".hit")
    expect(page.locator(".question")).to_have_text("I live in Whitby.")
