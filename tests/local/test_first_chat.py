"""The first minutes with no key, through the whole app."""

import pytest
from playwright.sync_api import expect

from config import Settings
from tests.browsing import send
from tests.local.hub import TINY_MODEL, real_model, tiny_llama
from tests.visitor import Visitor


def answer_to(page, text):
    turn = send(page, text)
    expect(turn).to_have_attribute("data-status", "done", timeout=120_000)
    return turn.locator(".answer")


@pytest.mark.models
def test_the_trial_model_knows_the_cats_name_after_a_restart(serve, open_page):
    real_model(Settings().trial_model)
    server = serve(GEMINI_API_KEY="")
    page = open_page(server)
    expect(page.get_by_text("English-only trial model")).to_be_visible()
    answer_to(page, "My cat's name is Mochi.")
    chat = page.url
    page.goto("about:blank")

    server.kill()
    server.start()
    page.goto(chat)

    expect(answer_to(page, "What is my cat's name?")).to_contain_text("Mochi")


def test_a_failed_download_keeps_the_question_and_retry_shows_progress(hub, start_app, add_user, tmp_path):
    app = start_app(GEMINI_API_KEY=None, cache_dir=tmp_path / "cache", trial_model=TINY_MODEL)
    ada = Visitor(app, add_user("ada"))

    turn = ada.ask("hello")

    assert turn.question == "hello"
    assert "could not be downloaded" in turn.text

    hub.files = tiny_llama()
    hub.flowing.clear()
    turn.press("Retry")
    ada.until(lambda page: "Downloading the trial model" in page.text)
    hub.flowing.set()
    assert ada.settled().turns[-1].answer
