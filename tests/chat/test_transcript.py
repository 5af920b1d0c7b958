"""Whatever happens to a chat, its cached transcript holds nothing that the database would not give."""

import random

import pytest
from sqlalchemy import event

from database import db
from memory import current_memory
from models import Chat
from replies.earlier import Transcripts, current_transcripts, transcript
from tests.seeding import seed_chat
from tests.stand_in import CUT, Fail

TOKENS = 200
ACTIONS = ["regenerate", "edit", "forget", "unforget", "delete", "continue", "switch"]


def load(worker, transcripts=None, **options):
    with worker.app.app_context():
        chat = db.session.get(Chat, worker.chat_url.removeprefix("/c/"))
        return (transcripts or current_transcripts()).load(chat, current_memory().load(chat), **options)


def change(visitor, stand_in, chance, step):
    if chance.random() < 0.45:
        stand_in.will(*chance.choice([[Fail("bad_key")], [Fail("blocked")], ["half", CUT], ["a"], ["b"]]))
        visitor.ask(f"new{step}")
        return
    action, turns = chance.choice(ACTIONS), visitor.open().turns
    turn = turns[-1] if action == "continue" else chance.choice(turns[-8:])
    if action != "switch":
        visitor.post(f"{turn.url}/{action}", data={"key": step, "question": f"edited{step}"})
    elif forms := turn.page.html.select(".pager form"):
        visitor.post(chance.choice(forms)["action"])
    visitor.settled()


@pytest.mark.both_databases
@pytest.mark.parametrize("turns", [25, 120], ids=["fits", "has a gap"])
def test_a_cached_transcript_agrees_with_a_fresh_one(ada, start_app, stand_in, monkeypatch, turns):
    monkeypatch.setattr(transcript, "MOST_TURNS", 60)
    chance = random.Random(turns)
    ada.open_chat(seed_chat(ada.app, turns))
    workers = [ada.on(start_app(history_pairs=2, chat_tokens=TOKENS, recall_tokens=0)) for _ in range(2)]

    for step in range(16):
        change(chance.choice(workers), stand_in, chance, step)

        worker = chance.choice(workers)
        cached, fresh = load(worker), load(worker, Transcripts(TOKENS))
        assert cached.has_gap == fresh.has_gap
        # How far back the part after a gap reaches depends on what has been deleted since it was read.
        assert (cached.turns[:10], cached.turns[-40:]) == (fresh.turns[:10], fresh.turns[-40:])


def test_going_back_to_the_middle_of_a_long_chat_reads_what_led_up_to_it(ada, start_app, stand_in):
    ada.open_chat(seed_chat(ada.app, 2500))
    worker = ada.on(start_app(chat_tokens=2000, recall_tokens=0))
    first = worker.ask("Thanks").id - 2500

    worker.post(f"{ada.chat_url}/turns/{first + 199}/edit", data={"question": "edited"})
    worker.settled()

    assert all(f"User: q{n}\nAI: a{n}\n" in stand_in.last.text for n in range(1, 190))
    assert "q200" not in stand_in.last.text


def test_a_chat_that_another_worker_moved_on_is_not_read_again(ada, start_app):
    ada.open_chat(seed_chat(ada.app, 300))
    ada.ask("one")
    ada.on(start_app()).ask("two")
    statements = []
    with ada.app.app_context():
        chat = db.session.get(Chat, ada.chat_url.removeprefix("/c/"))
        window, _ = current_memory().load(chat), chat.user
        event.listen(db.session.connection(), "before_cursor_execute", lambda *call: statements.append(call))

        turns = current_transcripts().load(chat, window).turns

    assert (len(turns), turns[-1].question.text) == (302, b"User: two\n")
    assert statements == []
