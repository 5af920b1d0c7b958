"""The sidebar, the theme and the keyboard, where they need a browser."""

from threading import Event

from playwright.sync_api import expect

from tests.browser.test_every_page import problems_of
from tests.browsing import BOX, PHONE, ask, send
from tests.chat.test_sidebar import seed_many


def row(page, title):
    return page.locator("#chat-list").get_by_role("link", name=title, exact=True)


def options(page, title):
    return page.get_by_label(f"Options: {title}", exact=True)


def test_the_list_keeps_its_place_across_pages_actions_and_collapsing(page, app):
    urls = seed_many(app, 60)
    page.goto("/new")
    page.get_by_text("Older chats").evaluate("link => link.scrollIntoView()")
    row(page, "chat 50").scroll_into_view_if_needed()
    place = row(page, "chat 50").bounding_box()["y"]

    row(page, "chat 50").click()
    page.wait_for_url(f"**{urls[50]}")
    assert row(page, "chat 50").bounding_box()["y"] == place

    options(page, "chat 49").press("Enter")
    expect(page.locator("#row-menu").get_by_text("Share")).to_be_focused()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#row-menu [name=title]")).to_be_focused()
    page.keyboard.type("Boats")
    page.keyboard.press("Enter")
    expect(options(page, "Boats")).to_be_focused()
    expect(page.locator("h1")).to_have_text("chat 50")
    assert row(page, "chat 50").bounding_box()["y"] == place

    page.get_by_title("Collapse the sidebar").click()
    page.get_by_title("Account and settings").click()
    page.get_by_role("button", name="Dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(23, 26, 34)")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(23, 26, 34)")
    expect(page.locator("#chat-list")).to_be_hidden()
    page.get_by_title("Expand the sidebar").click()
    assert row(page, "chat 50").bounding_box()["y"] == place

    page.goto(urls[3])
    expect(row(page, "chat 3")).to_be_in_viewport()

    row(page, "chat 25").click()
    page.wait_for_url(f"**{urls[25]}")
    page.goto("/new")
    ask(page, "Canals")
    expect(row(page, "Canals")).to_be_in_viewport()


def test_on_a_phone_a_rows_menu_deletes_a_chat_without_closing_the_list(site, open_page, app):
    page = open_page(site, **PHONE)
    page.goto(seed_many(app, 2)[0])
    page.tap("#open-sidebar")

    options(page, "chat 1").tap()
    expect(page.locator("#row-menu")).to_be_in_viewport(ratio=1)
    assert problems_of(page) == []
    page.locator("#row-menu").get_by_text("Delete").tap()

    expect(page.locator("#chat-list a")).to_have_text(["chat 0"])
    expect(page.locator("#row-menu")).to_be_hidden()
    page.get_by_role("button", name="Undo").tap()
    expect(page.locator("h1")).to_have_text("chat 1")


def test_esc_closes_a_panel_before_it_stops_the_reply_and_the_focus_comes_back(page, stand_in):
    first = ask(page, "Hello")
    expect(page.locator(BOX)).to_be_focused()
    first.get_by_title("Edit message").click()
    expect(page.locator("[name=question]")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator(BOX)).to_be_focused()

    stand_in.will("Begun", go_on := Event(), " and ended", never := Event())
    running = send(page, "More")
    expect(running).to_contain_text("Begun")
    first.get_by_title("More").click()
    first.get_by_text("What it remembered").click()
    expect(first.locator(".panel h2")).to_be_visible()
    page.keyboard.press("Escape")
    expect(first.locator(".panel")).to_be_empty()
    go_on.set()
    expect(running).to_contain_text("and ended")
    expect(running).to_have_attribute("data-status", "streaming")

    running.get_by_role("button", name="Stop").click()
    expect(running).to_have_attribute("data-status", "stopped")
    never.set()
    expect(page.locator(BOX)).to_be_focused()
    first.locator(".answer").click()
    page.keyboard.type("Next")
    expect(page.locator(BOX)).to_have_value("Next")
