"""The list behind `/` in Chromium."""

from playwright.sync_api import expect

from tests.browser.test_every_page import problems_of
from tests.browsing import PHONE, Held, enter

PROMPTS = {"Proofread": "Correct this:", "Summarise": "/etc is fine. Sum up", "翻译": "翻译成英文：\n"}


def save_prompts(page):
    for name, text in PROMPTS.items():
        page.request.post("/prompts", form={"name": name, "text": text})


def test_the_keyboard_filters_chooses_and_closes(page, stand_in):
    save_prompts(page)
    box, options = page.locator("#composer textarea"), page.locator("#prompt-menu").get_by_role("option")
    box.press_sequentially("a/")
    assert not page.evaluate("performance.getEntriesByType('resource').some(e => /prompts/.test(e.name))")

    box.fill("/")
    expect(options).to_have_count(3)
    assert problems_of(page) == []
    box.press("ArrowDown")
    expect(box).to_have_attribute("aria-activedescendant", options.nth(1).get_attribute("id"))
    box.press("Enter")
    expect(box).to_have_value("/etc is fine. Sum up")
    expect(options).to_have_count(0)

    box.fill("teh text")
    box.press("Home")
    box.press_sequentially("/PROO")
    expect(options).to_have_count(1)
    box.press("Enter")
    expect(box).to_have_value("Correct this:\n\nteh text")

    box.fill("/etc")
    expect(options).to_have_count(1)
    box.press("Enter")
    expect(page.locator("[data-status=done] .question")).to_have_text(["/etc"])

    # Esc stops a reply only if it gets this far.
    page.evaluate("document.addEventListener('keydown', (e) => { window.lastKey = e.key; })")
    box.press("/")
    expect(options).to_have_count(3)
    box.press("Escape")
    expect(options).to_have_count(0)
    assert page.evaluate("lastKey") == "/"
    box.press_sequentially("sum")
    box.press("Enter")
    expect(page.locator("[data-status=done] .question")).to_have_text(["/etc", "/sum"])


def test_enter_waits_for_a_list_that_is_slow_to_come(page):
    save_prompts(page)
    held = Held(page, "**" + page.get_attribute("#composer", "data-prompts-url"))

    enter(page, "/proo")
    held.release()

    expect(page.locator("#composer textarea")).to_have_value("Correct this:")
    expect(page.locator(".turn, .pending")).to_have_count(0)


def test_an_input_method_filters_and_a_tap_chooses(site, open_page):
    page = open_page(site, **PHONE)
    save_prompts(page)
    box, options = page.locator("#composer textarea"), page.locator("#prompt-menu").get_by_role("option")
    browser = page.context.new_cdp_session(page)

    box.fill("、")
    expect(options).to_have_count(3)
    browser.send("Input.imeSetComposition", {"text": "fan'yi", "selectionStart": 6, "selectionEnd": 6})
    box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    expect(box).to_have_value("、fan'yi")
    expect(options).to_have_count(3)
    browser.send("Input.insertText", {"text": "翻译"})
    expect(options).to_have_count(1)
    options.tap()

    expect(box).to_have_value("翻译成英文：\n")
    expect(box).to_be_focused()
    expect(page.locator(".turn, .pending")).to_have_count(0)
