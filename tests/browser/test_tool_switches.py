"""The composer's Tools control in Chromium."""

from playwright.sync_api import expect

from tests.browsing import PHONE, Held, ask, enter


def switch_web(page, on):
    page.get_by_title("Tools").click()
    page.set_checked("[name=web]", on)
    page.keyboard.press("Escape")


def test_the_switch_goes_through_the_outbox_and_is_shared_by_tabs(site, open_page):
    phone = open_page(site, **PHONE | {"has_touch": False, "is_mobile": False})
    switch_web(phone, True)
    phone.reload()
    expect(phone.locator("[name=web]")).to_be_checked()
    held = Held(phone, "**/turns", times=1)
    enter(phone, "with the web")
    switch_web(phone, False)
    enter(phone, "without it")
    held.release()
    expect(phone.locator("[data-status=done]")).to_have_count(2)

    other = phone.context.new_page()
    other.goto(phone.url)
    expect(other.locator("[name=web]")).not_to_be_checked()
    with other.expect_response("**/settings"):
        switch_web(other, True)
    ask(phone, "from the first tab")

    expect(phone.locator("[name=web]")).to_be_checked()
