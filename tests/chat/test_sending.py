"""Sending a message, and what is refused."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Event

import pytest
from sqlalchemy import update

from database import db, writing
from models import Turn
from tests.stand_in import Finish
from tests.visitor import HTMX, Page, Visitor


def test_a_new_chat_is_stored_only_at_its_first_message(ada):
    url = ada.new_chat()
    assert ada.get(url).status_code == 404

    response = ada.send("Hello")

    assert (response.status_code, response.location) == (303, url)
    assert ada.settled().chat_list == ["Today", "Hello"]


@pytest.mark.parametrize("reason", [None, "it failed", "another tab sent it"])
def test_the_turn_before_is_sent_again_only_if_the_page_needs_it(ada, stand_in, reason):
    ada.ask("First")
    page = ada.open()
    if reason == "it failed":
        stand_in.will("Half", Finish("MAX_TOKENS"))
    ada.ask("Second")
    if reason != "another tab sent it":
        page = ada.open()
    seen = {"revision": page.html.select_one("#updates")["data-revision"], "since": page.turns[-1].id}

    stream = page.composer.submit(message="Third", headers=HTMX, **seen).text

    assert "Third" in stream
    assert ("Second" in stream) == bool(reason)


def test_htmx_is_answered_with_a_stream_that_ends_in_the_saved_turn(ada, stand_in):
    stand_in.will("One two ", go_on := Event(), "three")

    response = ada.open("/new").composer.submit(message="Count", headers=HTMX)

    events = []
    for event in response.response:
        events.append(event.decode())
        if "One two" in events[-1]:
            go_on.set()
    assert response.mimetype == "text/event-stream"
    assert response.headers["X-Accel-Buffering"] == "no"
    assert 'data-status="streaming"' in events[0]
    assert 'data-status="done"' in events[-1]
    assert "One two three" in events[-1]


@pytest.mark.both_databases
def test_a_double_submit_is_one_turn_even_from_a_new_chat(ada, app, stand_in):
    ada.new_chat()
    tabs = [ada.on(app) for _ in range(4)]
    data = {"key": "same", "new": "1", "message": "Once"}

    with ThreadPoolExecutor() as pool:
        responses = list(pool.map(lambda tab: tab.post(f"{ada.chat_url}/turns", data=data), tabs))

    assert [response.status_code for response in responses] == [303] * 4
    assert ada.settled().questions == ["Once"]
    assert len(stand_in.requests) == 1


def test_the_same_form_with_other_text_is_a_new_turn(ada):
    composer = ada.open("/new").composer
    ada.chat_url = composer.action.removesuffix("/turns")

    composer.submit(message="one")
    composer.submit(message="two")

    assert ada.settled().questions == ["one", "two"]
    assert ada.open().chat_list == ["Today", "one"]


def test_a_stale_tab_adds_to_the_chat_and_the_model_sees_both(ada, stand_in):
    ada.ask("start")
    stale = ada.open().composer
    ada.ask("plum")

    stale.submit(message="pear")

    assert ada.settled().questions == ["start", "plum", "pear"]
    assert ("user", "plum") in stand_in.last.messages


def test_two_tabs_on_two_chats_never_cross(ada):
    ada.ask("left")
    left_url, left = ada.chat_url, ada.open().composer
    ada.new_chat()
    ada.ask("right")

    left.submit(message="more left")

    assert ada.open().questions == ["right"]
    assert ada.open(left_url).questions == ["left", "more left"]


def test_order_does_not_come_from_the_clock(ada, app):
    questions = [ada.ask(f"n{n}").question for n in range(1, 7)]
    with app.app_context(), writing():
        db.session.execute(update(Turn).values(created_at=datetime(2026, 1, 1, tzinfo=UTC)))

    exported = ada.get(f"{ada.chat_url}/export?format=md").text

    assert ada.open().questions == questions
    assert sorted(questions, key=exported.rindex) == questions


def test_chats_outlive_the_browsers_data(ada, app):
    for title in "abc":
        ada.new_chat()
        ada.ask(title)

    assert Visitor(app, "ada").open("/").chat_list == ["Today", "c", "b", "a"]


@pytest.mark.parametrize(
    ("text", "status", "why"),
    [(" \n ", 422, "empty"), ("长" * 200_001, 413, "200,000")],
    ids=["empty", "long"],
)
def test_a_refused_message_is_still_in_the_box(ada, stand_in, text, status, why):
    response = ada.send(text)

    page = Page(ada, response)
    assert response.status_code == status
    assert why in page.text
    assert page.html.select_one("textarea[name=message]").text.strip(" \n") == text.strip(" \n")
    assert stand_in.requests == []
    assert ada.open("/new").chat_list == []


def test_line_breaks_count_once_towards_the_limit(ada):
    assert ada.ask("a\r\n" * 100_000).question == "a\n" * 100_000


def test_someone_elses_chat_is_not_found(ada, bo):
    ada.ask("mine")

    assert bo.get(ada.chat_url).status_code == 404
    assert bo.post(f"{ada.chat_url}/turns", data={"message": "hi", "new": "1"}).status_code == 404
    assert ada.open().questions == ["mine"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Referer": "http://localhost.elsewhere.example/"}, 403),
        ({"Origin": "http://localhost"}, 303),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://behind-a-proxy.example"}, 303),
    ],
)
def test_only_our_own_pages_may_post(ada, headers, status):
    assert ada.open("/new").composer.submit(message="hi", headers=headers).status_code == status


@pytest.mark.both_databases
@pytest.mark.parametrize("text", ["𠮷野家 🦊", "长" * 30_000, "x" * 600], ids=["rare", "90 KB", "no spaces"])
def test_any_text_round_trips_as_message_title_answer_and_note(ada, start_app, stand_in, text):
    stand_in.will(text)
    ada.ask(text)
    ada.post("/memory/notes", data={"text": text[:50]})

    elsewhere = ada.on(start_app())
    page = elsewhere.open()

    assert (page.turns[0].question, page.turns[0].answer) == (text, text)
    assert text.startswith(page.html.h1.text.removesuffix("…"))
    assert len(page.html.h1.text) <= 60
    assert text[:50] in elsewhere.open("/memory").text


def test_half_a_character_from_the_model_becomes_a_replacement_mark(ada, stand_in):
    stand_in.will(b'data: {"candidates":[{"content":{"parts":[{"text":"cut \\ud83e"}]}}]}\n\n')

    assert ada.ask("go").answer == "cut \ufffd"


def test_a_question_shows_exactly_as_typed(ada):
    text = "  Is List<Order> fine for <your-city>?\n\n**no** $x$ <script>alert(1)</script>"

    turn = ada.ask(text)

    assert turn.question == text
    assert not turn.element.select("script")


def test_without_javascript_the_page_reloads_itself_until_the_reply_ends(ada, stand_in):
    stand_in.will(go_on := Event(), "done")
    ada.send("slow")

    assert ada.open().html.select("noscript meta[http-equiv=refresh]")
    go_on.set()
    assert not ada.settled().html.select("meta[http-equiv=refresh]")


def test_a_chat_does_not_move_to_another_provider_unannounced(ada, start_app, stand_in):
    local = ada.on(start_app(GEMINI_API_KEY=None, OPENAI_BASE_URL=f"{stand_in.url}/v1"))
    local.ask("between us", model="openai:llama")

    page = ada.open(local.chat_url)

    assert "no longer available" in page.text
    assert page.composer.submit(message="more", model="openai:llama").status_code == 422
    assert len(stand_in.requests) == 1


def test_a_first_message_with_nothing_visible_is_untitled(ada):
    assert ada.ask("\0").page.html.h1.text == "Untitled"
