"""Nothing that was typed is wiped, in Chromium."""

from playwright.sync_api import expect

from tests.browsing import BOX, PHONE, ask, attach, enter
from tests.visitor import PASSWORD

EDIT = "[name=question]"


def another_tab(page, url):
    tab = page.context.new_page()
    tab.goto(url)
    return tab


def delete_account(page, password):
    page.goto("/account")
    page.locator("summary", has_text="Delete my account").click()
    page.locator("details[open] [name=password]").fill(password)
    page.get_by_role("button", name="Delete my account").click()


def test_drafts_go_with_an_account_only_once_it_is_deleted(site, open_page):
    page = open_page(site, "bo")
    page.fill(BOX, "half a thought")

    delete_account(page, "wrong password")
    expect(page.locator(".notice.error")).to_be_visible()
    page.goto("/new")
    expect(page.locator(BOX)).to_have_value("half a thought")

    delete_account(page, PASSWORD)
    page.wait_for_url("**/login")
    assert page.evaluate("localStorage.length") == 0
    page.errors.clear()


def test_a_new_chats_settings_outlive_a_reload_and_are_then_used(page, stand_in):
    page.get_by_title("Chat menu").click()
    page.fill("[name=instructions]", "Answer in French")
    page.check("[name=recall_on]")
    page.select_option("[name=thinking]", "high")

    page.reload()

    expect(page.locator("[name=recall_on]")).to_be_checked()
    expect(page.locator("[name=thinking]")).to_have_value("high")
    ask(page, "hello")
    assert "Answer in French" in stand_in.last.system
    page.goto("/new")
    expect(page.locator("[name=instructions]")).to_have_value("")


def test_an_open_edit_outlives_a_reload_until_it_is_cancelled_or_sent(page):
    ask(page, "hello")
    for text, button in (("never mind", "Cancel"), ("hello again", "Send as a new version")):
        page.get_by_title("Edit message").click()
        expect(page.locator(EDIT)).to_have_value("hello")
        page.fill(EDIT, text)

        page.reload()

        expect(page.locator(EDIT)).to_have_value(text)
        page.locator(".editor").get_by_text(button).click()
        expect(page.locator(EDIT)).to_have_count(0)
        assert page.evaluate("localStorage.length") == 0
    expect(page.locator(".question")).to_have_text(["hello again"])


def test_two_new_chat_tabs_keep_a_draft_each_even_when_closed(page):
    page.fill(BOX, "left")
    other = another_tab(page, "/new")
    other.fill(BOX, "right")
    page.wait_for_function("() => localStorage.length === 2")

    for tab, text in ((page, "left"), (other, "right")):
        tab.reload()
        expect(tab.locator(BOX)).to_have_value(text)

    third = another_tab(page, "/settings")
    page.close()
    other.close()
    for text in ("right", "left"):
        third.goto("/new")
        third.press(BOX, "Enter")
        expect(third.locator(".question")).to_have_text([text])


def test_a_draft_follows_the_switch_to_a_private_chat_and_is_not_left_behind(page):
    page.fill(BOX, "between us")
    attach(page, "diary")
    expect(page.locator("[name=attachment]")).to_have_count(1)

    page.get_by_role("link", name="Private chat").click()

    expect(page.locator("#chat-header .badge")).to_have_text("Private")
    expect(page.locator(BOX)).to_have_value("between us")
    expect(page.locator("#unsent-files .file")).to_have_text(["diary.txt"])
    page.goto("/new")
    expect(page.locator(BOX)).to_have_value("")


def test_another_tab_shows_and_uses_the_model_last_chosen(page, stand_in):
    ask(page, "hello")
    page.reload()
    other = another_tab(page, page.url)
    model = page.locator("[name=model] option").nth(1).get_attribute("value")

    page.select_option("[name=model]", model)
    page.select_option("[name=thinking]", "low")

    expect(other.locator("[name=model]")).to_have_value(model)
    expect(other.locator("[name=thinking]")).to_have_value("low")
    enter(other, "and now?")
    expect(other.locator("[data-status=done]")).to_have_count(2)
    assert f"gemini:{stand_in.last.model}" == model


def test_on_a_phone_a_tap_on_the_dimmed_strip_only_closes_the_chat_list(site, open_page):
    page = open_page(site, **PHONE)
    page.fill(BOX, "not yet")
    send = page.locator("#composer .i-send").bounding_box()
    page.tap("#open-sidebar")

    page.touchscreen.tap(send["x"] + send["width"] - 8, send["y"] + send["height"] / 2)

    expect(page.locator("#sidebar")).to_be_hidden()
    ask(page, "now")
    expect(page.locator(".question")).to_have_text(["now"])
