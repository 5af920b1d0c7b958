"""The question about recall across providers, in a page that does not reload."""

from playwright.sync_api import expect

from tests.browsing import BOX, ask


def test_picking_another_provider_asks_once_and_the_message_need_not_wait(page, cli, stand_in):
    ask(page, "My boat is called Heron")
    cli("provider", "add", "local", "--url", f"{stand_in.url}/v1", "--model", "llama3.2")
    page.goto("/new")
    allow = page.get_by_role("button", name="Share my memory")
    expect(allow).to_have_count(0)

    page.select_option("#model", "local:llama3.2")

    expect(allow).to_be_visible()
    ask(page, "What is my boat called?")
    assert "Heron" not in stand_in.last.text
    page.fill(BOX, "a draft")
    allow.click()
    expect(page.locator("#consent")).to_be_hidden()
    expect(page.locator(BOX)).to_have_value("a draft")
    ask(page, "So what is my boat called?")
    assert "Heron" in stand_in.last.text
    expect(allow).to_have_count(0)
