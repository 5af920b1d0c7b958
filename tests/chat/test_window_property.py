"""Whatever happens to a chat, the cached window is the one in the database, and Gemini would accept it."""

import random

import pytest

from database import db
from memory import WindowCache
from models import Chat
from tests.stand_in import CUT, Fail, Finish

PAIRS = 3
OUTCOMES = [
    [Fail("bad_key")],
    [Fail("blocked")],
    [],
    ["half", CUT],
    ["half", Finish("MAX_TOKENS")],
    *[None] * 6,
]


def ask(visitor, stand_in, chance, step):
    before = visitor.open().turns
    if (outcome := chance.choice(OUTCOMES)) is not None:
        stand_in.will(*outcome)
    visitor.ask(f"q{step}")
    # The page is an independent witness of what the model should have been told.
    answers = [turn.answer for turn in before if turn.answer and "Forgotten" not in turn.text]
    assert [text for role, text in stand_in.last.messages if role == "model"] == answers[-PAIRS:]


def meddle(visitor, stand_in, chance, step):
    turn = chance.choice(visitor.open().turns[-5:])
    action = chance.choice(["regenerate", "edit", "forget", "delete", "switch", "continue"])
    if action == "switch" and (forms := turn.element.select(".pager form")):
        visitor.post(chance.choice(forms)["action"])
    elif action != "switch":
        visitor.post(f"{turn.url}/{action}", data={"key": step, "question": f"edited{step}"})
    visitor.settled()


@pytest.mark.both_databases
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_the_cached_window_always_equals_a_fresh_one(ada, start_app, stand_in, seed):
    chance = random.Random(seed)
    ada.ask("hello")
    chat_id = ada.chat_url.removeprefix("/c/")
    workers = [ada.on(start_app(history_pairs=PAIRS, recall_tokens=0)) for _ in range(2)]
    compared = 0

    for step in range(50):
        visitor, roll = chance.choice(workers), chance.random()
        if roll < 0.55 or not visitor.open().turns:
            ask(visitor, stand_in, chance, step)
        elif roll < 0.86:
            meddle(visitor, stand_in, chance, step)
        elif roll < 0.95:
            visitor.app.extensions["memory"].evict(chat_id)
        else:
            workers[workers.index(visitor)] = ada.on(start_app(history_pairs=PAIRS, recall_tokens=0))

        for worker in workers:
            with worker.app.app_context():
                chat = db.session.get(Chat, chat_id)
                if cached := worker.app.extensions["memory"].cached(chat):
                    assert cached == WindowCache(PAIRS).read(chat, chat.last_turn_id)
                    compared += 1

    assert compared > 25
    assert stand_in.invalid == []
