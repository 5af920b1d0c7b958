"""A written title, and sharing, in Chromium."""

from threading import Event

import pytest
from playwright.sync_api import expect

from tests.browsing import ask


@pytest.fixture
def app(start_app):
    return start_app(titles=True)


def test_the_title_appears_by_itself_and_the_chat_can_be_shared_and_copied(page, stand_in):
    stand_in.will("```python\nprint('teal')\n```")
    stand_in.will(release := Event(), "Marine enamel")
    ask(page, "Hi, could you help me paint my boat?")
    release.set()

    expect(page.locator("#chat-header h1")).to_have_text("Marine enamel")
    expect(page.locator("#chat-list [aria-current]")).to_have_text("Marine enamel")
    expect(page).to_have_title("Marine enamel · Forget-me-not")

    page.goto(f"{page.url}/share")
    page.get_by_role("button", name="Create link").click()
    link = page.input_value(".share-link input")
    requests = []
    page.on("request", lambda request: requests.append(request))
    page.goto(link)
    expect(page.get_by_title("Copy the code")).to_have_count(1)
    page.get_by_role("button", name="Continue in a copy").click()

    expect(page.locator(".turn .badge")).to_have_text("From a shared chat")
    [sent] = [request.all_headers() for request in requests if request.method == "POST"]
    assert sent["origin"] != "null"
    assert "/s/" not in sent.get("referer", "")
