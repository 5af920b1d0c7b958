"""What must never be recalled, on the worker that made the change and on one that did not."""

import pytest
from sqlalchemy import delete, update

from database import db, writing
from models import Chat, Turn
from tests.servers import eventually
from tests.visitor import Visitor

FACT, QUESTION = "My boat is called Heron", "What is my boat called?"


@pytest.fixture
def elsewhere(ada, start_app):
    return ada.on(start_app())


@pytest.mark.both_databases
def test_nothing_of_one_users_reaches_anothers_prompt_or_search(ada, bo, told, recalled, found):
    told(ada, FACT, title="Heron")
    told(bo, "My boat is leaking")
    assert "Heron" in recalled(ada, QUESTION)

    assert "Heron" not in recalled(bo, QUESTION)
    assert not bo.open("/search?q=heron").html.select("main li")
    assert found(bo, "boat") == ["You My boat is leaking"]


def test_a_private_chat_is_never_indexed_and_gets_no_recall(app, ada, bo, told, recalled, found, stand_in):
    told(ada, "My boat is green")
    ada.new_chat(private=True)
    ada.ask("my boat is Heron")
    assert "green" not in stand_in.last.text

    assert "Heron" not in recalled(ada, QUESTION) + recalled(bo, QUESTION)
    assert found(ada, "heron") == []
    assert b"heron" not in indexed_terms(app)


@pytest.mark.both_databases
@pytest.mark.parametrize(
    ("action", "undo", "searchable"),
    [
        (("{chat}/delete", {}), ("{chat}/restore", {}), False),
        (("{turn}/forget", {}), ("{turn}/unforget", {}), True),
        (("{chat}/settings", {"recall_on": "0"}), ("{chat}/settings", {"recall_on": "1"}), True),
    ],
    ids=["bin", "forget", "recall off"],
)
def test_hiding_takes_effect_at_once_on_every_worker(
    ada, elsewhere, recalled, found, action, undo, searchable
):
    places = {"turn": ada.ask(FACT).url, "chat": ada.chat_url}
    assert "Heron" in recalled(elsewhere, QUESTION)

    ada.post(action[0].format(**places), data=action[1])
    assert recalled(elsewhere, QUESTION) == ""
    assert bool(found(elsewhere, "heron")) is searchable

    ada.post(undo[0].format(**places), data=undo[1])
    assert "Heron" in recalled(elsewhere, QUESTION)


def test_an_abandoned_branch_is_not_recalled_until_it_is_shown_again(ada, recalled, found):
    first = ada.ask(FACT)
    assert found(ada, "heron")
    ada.post(f"{first.url}/edit", data={"question": "My boat is called Egret", "key": "edit"})
    ada.settled()

    block = recalled(ada, QUESTION)
    assert ("Egret" in block, "Heron" in block, len(found(ada, "heron"))) == (True, False, 1)

    ada.post(f"{first.url}/show")
    block = recalled(ada, QUESTION)
    assert ("Egret" in block, "Heron" in block) == (False, True)


@pytest.mark.parametrize(
    "unlogged",
    [
        update(Turn).values(forgotten=True),
        update(Turn).values(refused=True),
        update(Turn).values(on_branch=False),
        update(Turn).values(provider="another"),
        update(Turn).values(question="My boat is called Egret"),
        update(Chat).values(private=True),
        update(Chat).values(recall_on=False),
        update(Chat).values(user_id=2),
        delete(Turn),
    ],
    ids=lambda statement: str(statement)[:32],
)
def test_the_database_overrules_an_index_that_is_out_of_date(app, ada, bo, told, recalled, unlogged):
    told(ada, (FACT, ""))
    assert "Heron" in recalled(ada, QUESTION)

    with app.app_context(), writing():
        db.session.execute(unlogged)

    assert recalled(ada, QUESTION) == ""


def test_another_provider_is_told_only_with_consent(ada, told, recalled, start_app, stand_in):
    ada.ask(FACT)
    told(ada, "My boat was imported from Norway")
    local = Visitor(start_app(GEMINI_API_KEY=None, OPENAI_BASE_URL=f"{stand_in.url}/v1"), "ada")

    block = recalled(local, QUESTION)
    assert "chat/completions" in stand_in.last.path
    assert ("Norway" in block, "Heron" in block) == (True, False)

    local.post("/settings", data={"recall_across_providers": "1"})
    assert "Heron" in recalled(local, QUESTION)


def test_deleting_for_good_leaves_no_word_in_another_workers_index(ada, elsewhere, told, found):
    told(ada, "Something to keep")
    chat = told(ada, FACT, title="Heron")
    assert found(elsewhere, "heron")

    ada.post(f"{chat}/delete")
    ada.post(f"{chat}/erase")

    eventually(lambda: b"heron" not in indexed_terms(elsewhere.app))
    assert b"keep" in indexed_terms(elsewhere.app)


def test_a_late_answer_to_an_early_turn_is_picked_up(app, ada, told, found):
    told(ada, ("Name my boat", ""), "Something later")
    assert found(ada, "heron") == []

    with app.app_context(), writing():
        turn = db.session.get(Turn, 1)
        turn.answer = "Call it Heron."
        turn.chat.record_change([turn.id])

    assert found(ada, "heron") == ["AI Call it Heron."]
    assert len(found(ada, "boat")) == 1


def indexed_terms(app):
    """As the index stands, without the catching up that using it would bring."""
    cached = app.extensions["recall"].indexes._indexes.values()
    return {term for each in cached for segment in each.index.segments for term in segment.postings.terms}
