"""The message box in Chromium: keys, input methods, drafts and attachments."""

from threading import Event

from playwright.sync_api import expect

from tests.browsing import BOX, PHONE, ask, send, sign_in

HAND_OVER_A_FILE = """(box, type) => {
  const data = new DataTransfer();
  data.items.add(new File([`text by ${type}`], `${type}.txt`, {type: "text/plain"}));
  const options = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
  box.dispatchEvent(type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options));
}"""


def test_enter_sends_and_shift_enter_breaks_a_line_and_grows_the_box(page):
    height = page.locator(BOX).bounding_box()["height"]
    page.keyboard.type("one")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("two")
    assert page.locator(BOX).bounding_box()["height"] > height

    page.keyboard.press("Enter")
    page.keyboard.press("Enter")

    expect(page.locator("[data-status=done]")).to_have_count(1)
    assert page.locator(".question").all_text_contents() == ["one\ntwo"]


def test_the_same_words_twice_are_two_turns(page):
    ask(page, "yes")
    ask(page, "yes")

    expect(page.locator(".question")).to_have_text(["yes", "yes"])


def test_on_a_phone_enter_breaks_a_line(site, open_page):
    page = open_page(site, **PHONE)
    page.fill(BOX, "one")

    page.press(BOX, "Enter")

    expect(page.locator(BOX)).to_have_value("one\n")


def test_an_input_methods_enter_never_sends_from_any_box(page):
    turn = ask(page, "hello")
    turn.get_by_title("Edit message").click()
    expect(page.locator("h1")).to_have_text("hello")
    keyboard = page.context.new_cdp_session(page)
    page.evaluate("addEventListener('submit', () => window.submitted = true, true)")

    for box in (BOX, "[name=question]", "[name=title]"):
        if box == "[name=title]":
            page.get_by_title("Chat menu").click()
        page.focus(box)
        keyboard.send("Input.imeSetComposition", {"text": "mingtian", "selectionStart": 8, "selectionEnd": 8})
        enter = {"key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 229}
        keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", **enter})
        keyboard.send("Input.insertText", {"text": "明天"})
        # Safari's order: the composition has ended, and only the key code tells.
        keyboard.send("Input.dispatchKeyEvent", {"type": "keyDown", "text": "\r", **enter})
        assert not page.evaluate("window.submitted")

    page.press(BOX, "Enter")
    expect(page.locator(".question")).to_have_text(["hello", "明天"])


def test_a_refused_message_stays_in_the_box(page):
    page.fill(BOX, "x" * 200_001)

    page.press(BOX, "Enter")

    expect(page.locator("#toast")).to_contain_text("200,000")
    assert len(page.input_value(BOX)) == 200_001
    page.errors.clear()


def test_a_draft_stays_in_its_own_chat_through_a_reload_and_a_closed_tab(page, stand_in):
    stand_in.will("slow", Event())
    send(page, "hello")
    url = page.url
    page.fill(BOX, "还有一个问题")

    page.reload()
    expect(page.locator(BOX)).to_have_value("还有一个问题")
    page.keyboard.press("Control+Shift+O")
    page.wait_for_url("**/new")
    expect(page.locator(BOX)).to_have_value("")
    tab = page.context.new_page()
    page.close()
    tab.goto(url)

    expect(tab.locator(BOX)).to_have_value("还有一个问题")


def test_a_draft_outlives_an_expired_sign_in_for_its_user_only_but_not_signing_out(page, add_user):
    text = "One.\n\nTwo.\n\nThree."
    page.fill(BOX, text)
    page.context.clear_cookies()
    page.press(BOX, "Enter")
    sign_in(page, add_user("bo"))
    expect(page.locator(BOX)).to_have_value("")

    page.context.clear_cookies()
    page.reload()
    sign_in(page)
    expect(page.locator(BOX)).to_have_value(text)

    page.get_by_title("Account and settings").click()
    page.locator("#account-menu").get_by_text("Sign out").click()
    sign_in(page)
    expect(page.locator(BOX)).to_have_value("")
    page.errors[:] = [error for error in page.errors if "401" not in error]


def test_files_attach_by_button_paste_and_drop_and_stay_with_the_draft(page, stand_in):
    for name in ("button", "unwanted"):
        page.set_input_files(
            "[name=files]",
            {"name": f"{name}.txt", "mimeType": "text/plain", "buffer": f"text by {name}".encode()},
        )
    page.locator(".file", has_text="unwanted").get_by_title("Remove").click()
    for way in ("paste", "drop"):
        page.locator(BOX).evaluate(HAND_OVER_A_FILE, way)
    expect(page.locator("[name=attachment]")).to_have_count(3)
    page.reload()
    expect(page.locator("[name=attachment]")).to_have_count(3)

    turn = ask(page, "read these")

    assert all(f"text by {way}" in stand_in.last.text for way in ("button", "paste", "drop"))
    assert "unwanted" not in stand_in.last.text
    expect(turn.locator(".file")).to_have_count(3)
    expect(page.locator("#unsent-files .file")).to_have_count(0)


def test_choosing_a_model_applies_to_regenerate_at_once(page, stand_in):
    turn = ask(page, "hello")
    page.reload()
    other = page.locator("[name=model] option").nth(1).get_attribute("value")

    with page.expect_response("**/settings"):
        page.select_option("[name=model]", other)
    turn.get_by_title("Regenerate").click()

    expect(page.locator("[data-status=done] .pager")).to_have_text("2/2")
    assert f"gemini:{stand_in.last.model}" == other


def test_two_tabs_neither_swallow_a_message_nor_erase_a_draft(page):
    ask(page, "hello")
    page.fill(BOX, "continue")
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator(BOX)).to_have_value("continue")

    ask(page, "continue")
    other.press(BOX, "Enter")
    expect(other.locator("[data-status=done] .question")).to_have_text(["hello", "continue", "continue"])

    other.fill(BOX, "half a thought")
    expect(page.locator(".turn")).to_have_count(3)
    ask(page, "something else")
    other.reload()
    expect(other.locator(BOX)).to_have_value("half a thought")


def test_sending_again_after_a_lost_response_makes_no_second_chat_or_turn(page, stand_in):
    def lose_the_response(route):
        route.fetch()
        route.abort()

    page.route("**/turns", lose_the_response, times=1)
    page.fill(BOX, "only once")
    page.press(BOX, "Enter")
    expect(page.locator("#toast")).to_contain_text("could not be reached")

    page.reload()
    page.wait_for_url("**/c/*")
    page.press(BOX, "Enter")

    expect(page.locator(BOX)).to_have_value("")
    expect(page.locator(".question")).to_have_text(["only once"])
    assert len(stand_in.requests) == 1
    page.errors.clear()
