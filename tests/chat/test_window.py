"""What the model is told of the chat so far."""

from threading import Event

import pytest

from memory import WindowCache
from tests.servers import eventually
from tests.stand_in import Fail, Finish, Thought
from tests.visitor import Visitor


def pairs(numbers):
    return [message for n in numbers for message in (("user", f"q{n}"), ("model", f"Answer to: q{n}"))]


def hold_a_chat(visitor, count):
    for n in range(1, count + 1):
        visitor.ask(f"q{n}")


@pytest.fixture
def app(start_app):
    return start_app(recall_tokens=0, chat_tokens=0)


@pytest.fixture
def reads(monkeypatch):
    """The chats whose windows were read from the database."""
    reads, read = [], WindowCache.read
    monkeypatch.setattr(
        WindowCache, "read", lambda self, chat, last: reads.append(chat.id) or read(self, chat, last)
    )
    return reads


@pytest.mark.both_databases
def test_the_model_gets_the_newest_ten_pairs_oldest_first(ada, stand_in):
    hold_a_chat(ada, 13)

    ada.ask("q14")

    assert stand_in.last.messages == [*pairs(range(4, 14)), ("user", "q14")]


@pytest.mark.both_databases
def test_a_new_worker_and_a_second_device_give_the_same_window(ada, start_app, stand_in):
    hold_a_chat(ada, 13)
    phone = Visitor(start_app(recall_tokens=0, chat_tokens=0), "ada")

    phone.open("/").composer.submit(message="q14")
    phone.settled()

    assert stand_in.last.messages == [*pairs(range(4, 14)), ("user", "q14")]


def test_two_workers_taking_turns_never_serve_a_stale_window(ada, start_app, stand_in):
    ada.ask("q1")
    workers = [ada, ada.on(start_app(recall_tokens=0, chat_tokens=0))]

    for n in range(2, 6):
        workers[n % 2].ask(f"q{n}")

        assert stand_in.last.messages == [*pairs(range(1, n)), ("user", f"q{n}")]


def test_the_cookie_reopens_the_chat_in_progress_not_the_latest(ada):
    ada.ask("older")
    older = ada.chat_url
    ada.new_chat()
    ada.ask("newer")

    ada.open(older)

    assert ada.open("/").questions == ["older"]


def test_a_new_device_opens_the_latest_ordinary_chat(ada, app):
    ada.ask("ordinary")
    ada.new_chat(private=True)
    ada.ask("private")

    assert Visitor(app, "ada").open("/").questions == ["ordinary"]


def test_consecutive_messages_are_served_from_the_dict(ada, reads, stand_in, caplog):
    for n in range(1, 14):
        ada.send(f"q{n}")
        # Not by polling the page, which could land between a commit and its append.
        eventually(lambda: caplog.text.count("outcome=done") == n)  # noqa: B023

    assert stand_in.last.messages == [*pairs(range(3, 13)), ("user", "q13")]
    assert len(reads) == 1


def test_the_hook_loads_a_window_in_one_write(ada, start_app, monkeypatch):
    hold_a_chat(ada, 3)
    stored, store = [], WindowCache._store
    monkeypatch.setattr(
        WindowCache, "_store", lambda self, chat, window: stored.append(window) or store(self, chat, window)
    )

    ada.on(start_app()).open()

    assert [len(window.pairs) for window in stored] == [3]


def test_a_message_whose_history_cannot_load_is_refused_and_handed_back(
    ada, start_app, stand_in, monkeypatch
):
    ada.ask("q1")
    composer = ada.open().composer
    composer.visitor = ada.on(start_app())

    def fail(*_):
        raise OSError

    monkeypatch.setattr(WindowCache, "read", fail)
    response = composer.submit(message="my long letter")

    assert response.status_code == 503
    assert "my long letter</textarea>" in response.text
    assert len(stand_in.requests) == 1


def test_the_least_recently_used_window_makes_way(ada, app, reads):
    app.extensions["memory"] = WindowCache(10, capacity=5000)
    urls = []
    for letter in "abc":
        urls.append(ada.new_chat())
        ada.ask(letter * 800)
    reads.clear()

    for url in reversed(urls):
        ada.open(url)

    assert reads == [urls[0].removeprefix("/c/")]


def test_an_unanswered_question_joins_the_next_and_stays_in_its_pair(ada, stand_in):
    stand_in.will(Fail("bad_key"))
    ada.ask("早")

    ada.ask("在吗")
    assert stand_in.last.messages == [("user", "早\n\n在吗")]

    ada.ask("好")
    assert stand_in.last.messages == [("user", "早\n\n在吗"), ("model", "Answer to: 在吗"), ("user", "好")]


def test_an_empty_answer_is_never_sent_back(ada, stand_in):
    stand_in.will(" \n")
    assert ada.ask("a").status == "failed"

    assert ada.ask("b").status == "done"
    assert stand_in.last.messages == [("user", "a\n\nb")]


def test_a_blocked_question_does_not_poison_the_chat(ada, stand_in):
    stand_in.will(Fail("bad_key"))
    ada.ask("innocent")
    stand_in.will(Fail("blocked"))
    ada.ask("forbidden")

    ada.ask("next")

    assert stand_in.last.messages == [("user", "innocent\n\nnext")]


def test_nor_does_one_that_first_failed_for_another_reason(ada, stand_in):
    stand_in.will(Fail("bad_key"))
    ada.ask("forbidden")
    stand_in.default = lambda request: [Fail("blocked")] if "forbidden" in request.text else ["Yes"]

    assert [ada.ask(text).status for text in ("one", "two", "three")] == ["failed", "failed", "done"]


def test_chunks_become_one_model_turn_without_the_thoughts(ada, stand_in):
    stand_in.will(Thought("hmm"), Thought("well"), "One ", "two ", "three")
    ada.ask("count")

    ada.ask("more")

    assert stand_in.last.messages == [("user", "count"), ("model", "One two three"), ("user", "more")]


def test_a_partial_answer_counts_as_answered(ada, stand_in):
    stand_in.will("Once upon", Finish(None))
    ada.ask("story")

    ada.ask("and?")

    assert stand_in.last.messages == [("user", "story"), ("model", "Once upon"), ("user", "and?")]


def test_a_waiting_question_gets_its_window_when_its_turn_comes(ada, stand_in):
    stand_in.will(release := Event(), "first answer")
    ada.send("one")
    ada.send("two")
    assert [turn.status for turn in ada.open().turns] == ["streaming", "waiting"]

    release.set()
    ada.settled()

    assert stand_in.last.messages == [("user", "one"), ("model", "first answer"), ("user", "two")]


def test_whole_pairs_go_when_the_context_is_small(ada, start_app, stand_in):
    ada.ask("q1")
    small = ada.on(
        start_app(
            GEMINI_API_KEY=None,
            OPENAI_BASE_URL=f"{stand_in.url}/v1",
            openai_context_tokens=2000,
            recall_tokens=0,
            chat_tokens=0,
        )
    )
    for letter in "abcd":
        small.ask("word " * 240 + letter)

    small.ask("last")

    assert [text[-1] for _, text in stand_in.last.messages] == list("ccddt")


def test_pairs_also_go_when_the_model_says_that_it_is_too_much(ada, stand_in):
    for letter in "abcd":
        ada.ask(letter * 1000)
    stand_in.default = lambda request: [Fail("too_long")] if len(request.messages) > 3 else ["Fits"]

    assert ada.ask("last").answer == "Fits"
    assert stand_in.last.messages[0] == ("user", "d" * 1000)


def test_the_marker_shows_where_the_window_begins_and_offers_the_whole_chat(ada, stand_in):
    hold_a_chat(ada, 10)
    assert not ada.open().html.select("#window-marker")
    ada.ask("q11")
    page = ada.open()
    assert page.html.select_one("#window-marker + .turn .question").text == "q2"

    page.form("Use the whole chat").submit()
    ada.ask("q12")

    assert stand_in.last.messages == [*pairs(range(1, 12)), ("user", "q12")]
    assert not ada.open().html.select("#window-marker")
