"""The thoughts above an answer, and the memory below it."""

from datetime import timedelta
from threading import Event

import pytest
from sqlalchemy import select

from database import db, now, writing
from models import Statement, Turn
from tests import stand_in as steps
from tests.about_you.test_giving import ALLERGY, tell
from tests.accounts.steps import change_all
from tests.seeding import seed_chat
from tests.visitor import HTMX, Page


def fetched(visitor, link):
    return Page(visitor, visitor.get(link["hx-get"], headers=HTMX))


def memory_of(turn):
    return fetched(turn.page.visitor, turn.element.select_one(".memory-used"))


@pytest.mark.parametrize("elsewhere", [False, True])
def test_thoughts_stream_as_text_each_word_once_and_outlast_a_refresh(ada, start_app, stand_in, elsewhere):
    watching, shown = Event(), Event()
    stand_in.will(steps.Thought("<i>First</i>"), watching, steps.Thought(" <b>second"), shown, "Yes")
    ada.send("Well?")
    watcher = ada.on(start_app()) if elsewhere else ada
    turn = watcher.until(lambda page: "First" in page.text).turns[0]

    with watcher.get(f"{ada.chat_url}/updates?unfinished=1", headers=HTMX) as stream:
        events = map(bytes.decode, stream.response)
        first = next(events)
        watching.set()
        added = next(event for event in events if "second" in event)
        shown.set()

    assert (turn.element.select_one(".thoughts:not([open]) div").text, turn.answer) == ("<i>First</i>", "")
    assert "&lt;i&gt;First" in first
    assert "<span> &lt;b&gt;second</span>" in added
    assert "#thinking-" in added
    assert watcher.settled().turns[0].answer == "Yes"


def test_the_thoughts_of_a_failed_attempt_leave_the_page(ada, stand_in, monkeypatch):
    monkeypatch.setattr("replies.reply.RETRY_WAITS", (0.01,))
    shown, redrawn = Event(), Event()
    stand_in.will(steps.Thought("Lost"), shown, steps.CUT)
    stand_in.will(steps.Thought("Kept, and longer"), redrawn, "Yes")
    ada.send("Well?")

    with ada.get(f"{ada.chat_url}/updates?unfinished=1", headers=HTMX) as stream:
        events = map(bytes.decode, stream.response)
        next(event for event in events if "Lost" in event)
        shown.set()
        afresh = next(event for event in events if "<article" in event)
        redrawn.set()

    assert 'data-status="streaming"' in afresh
    assert "Lost" not in afresh


@pytest.mark.both_databases
def test_a_page_holds_only_the_newest_thoughts_and_leads_to_the_others(ada, stand_in):
    stand_in.will(steps.Thought("**Older** <script>"), "One")
    stand_in.will('A "thought" is only a word here')
    stand_in.will(steps.Thought("**Newer**"), "Three")
    for question in "abc":
        page = ada.ask(question).page

    older, none, newer = (turn.element.select_one(".thoughts") for turn in page.turns)

    assert (none, newer.strong.text) == (None, "Newer")
    assert "Older" not in page.response.text
    for thoughts in fetched(ada, older.a), ada.open(older.a["href"]):
        assert thoughts.html.select_one(".markdown").text.strip() == "Older <script>"


@pytest.mark.both_databases
def test_a_line_says_which_memory_was_used_and_only_when_some_was(ada):
    ada.ask("Good morning")
    assert not ada.ask("Hello again").page.html.select(".memory-used")

    ada.post("/memory/notes", data={"text": "Call me Captain"})
    tell(ada, ALLERGY)
    turn = tell(ada, "What should we eat tonight?")

    assert turn.element.select_one(".memory-used").text.strip() == "Used memory · about you · saved memories"
    assert all(text in memory_of(turn).text for text in (ALLERGY, "Call me Captain"))


def test_statements_that_bear_on_the_turn_lead_and_a_removed_one_is_not_shown(ada):
    source = tell(ada, ALLERGY)
    tell(ada, "I live in Tromsø.")
    turn = tell(ada, "Is shellfish safe?")

    def listed():
        entries = memory_of(turn).html.select(".given:-soup-contains('About you') li")
        return [(entry.p or entry).text.strip() for entry in entries]

    assert listed() == [ALLERGY, "I live in Tromsø."]
    source.press("Undo")
    assert listed() == ["I live in Tromsø.", "Forgotten"]


def test_quotes_are_rendered_folded_named_and_best_first(app, ada, stand_in):
    stand_in.default = lambda _: ["Noted."]
    tell(ada, "Is a *heron* a bird?")
    stand_in.will("The **grey heron** nests in Lofoten colonies.")
    tell(ada, "Bird facts")
    turn = tell(ada, "Does the grey heron nest in Lofoten colonies?")

    best, *rest = memory_of(turn).html.select(".quote:not([open])")

    assert best.select_one(".excerpt").text == "The grey heron nests in Lofoten colonies."
    assert (best.strong.text, best.select("bdi")[-1].text) == ("grey heron", "Bird facts")
    assert "Is a *heron* a bird?" in [quote.blockquote.text for quote in rest]

    with app.app_context(), writing():
        stored = db.session.scalars(select(Turn).filter_by(id=turn.id)).one()
        stored.given = {key: stored.given[key] for key in ("window", "files", "notes", "quotes", "at")}
    assert memory_of(turn).html.blockquote.text == "Is a *heron* a bird?"


@pytest.mark.both_databases
def test_a_new_statement_shows_under_its_turn_with_undo(app, ada):
    turn = ada.ask(f"{ALLERGY} What can I cook?")
    assert f"Saved to memory {ALLERGY} Undo" in turn.text

    turn.press("Undo")
    assert ALLERGY not in ada.open("/memory").text
    assert "Saved to memory" in ada.open().turns[0].form("Save it again").submit(HTMX).text
    assert ALLERGY in ada.open("/memory").text

    ada.open().turns[0].press("Regenerate")
    assert "Saved to memory" in ada.settled().turns[0].text
    assert "Saved to memory" not in ada.ask(ALLERGY).text
    change_all(app, Statement, said_at=now() - timedelta(days=2))
    assert "Saved to memory" not in ada.open().text


def test_many_new_statements_are_folded(ada):
    turn = ada.ask(f"{ALLERGY}\nI live in Tromsø.\nI work as a nurse.\nI have two daughters.")

    assert len(turn.element.select("details:not([open]) > .new-statement")) == 4


def test_the_list_tells_the_turns_before_the_window_from_those_in_it(app, ada):
    ada.open_chat(seed_chat(app, 14))

    turn = ada.ask("Sum it up")

    assert "earlier in this chat" in turn.element.select_one(".memory-used").text
    headings = [heading.text for heading in memory_of(turn).html.select(".given > summary")]
    assert {"Earlier in this chat (4)", "Latest messages (10)"} <= set(headings)
