"""Reading and changing "About you" on the Memory page."""

import pytest

from models import Topic, User
from tests.about_you.memory_page import MemoryPage, seed_statements
from tests.about_you.test_giving import ALLERGY, about, tell
from tests.accounts.steps import change_all
from tests.visitor import Page

HOME = "I live in Tromsø."
INVITATION = "main a[href='/transfer']:-soup-contains('ChatGPT')"


@pytest.mark.both_databases
def test_statements_are_listed_once_by_topic_with_their_date_and_source(ada, bo):
    tell(ada, ALLERGY, HOME)
    again = tell(ada, ALLERGY)
    tell(bo, "I work as a nurse.")

    memory = MemoryPage.of(ada)

    assert memory.statements == [ALLERGY, HOME]
    assert [each.text for each in memory.page.html.select("main h3")] == [
        "Health and diet (1)",
        "Where you live (1)",
    ]
    assert memory.rows[ALLERGY].a["href"] == f"{ada.chat_url}?turn={again.id}#turn-{again.id}"
    assert (
        ada.open(again.url)
        .html.select_one(".figures a")
        .text.startswith(memory.rows[ALLERGY].select_one(".source").text.partition("·")[0].strip())
    )
    assert "As many as fit are sent with every message" in memory.text


def test_what_is_forgotten_binned_or_private_is_not_listed(ada):
    ada.post(f"{tell(ada, ALLERGY).url}/forget")
    tell(ada, HOME)
    ada.post(f"{ada.chat_url}/delete")
    ada.new_chat(private=True)
    ada.ask("I work as a nurse.")

    assert MemoryPage.of(ada).statements == []


def test_a_note_shows_the_chat_that_it_came_from(ada):
    turn = ada.ask("Good morning")
    ada.post(f"{turn.url}/remember")

    assert ada.open("/memory").html.select_one("[id^=note-] a")["href"].endswith(f"#turn-{turn.id}")


@pytest.mark.both_databases
def test_a_removed_statement_keeps_its_turn_and_can_be_brought_back(ada, stand_in):
    turn = tell(ada, ALLERGY, ALLERGY)

    memory = MemoryPage.of(ada).press("Remove", ALLERGY)

    assert memory.statements == []
    assert ada.open(turn.page.url).questions == [ALLERGY]
    assert about(ada, stand_in) == ""
    assert memory.press("Undo").statements == [ALLERGY]
    assert ALLERGY in about(ada, stand_in)


def test_a_correction_is_what_the_model_gets(ada, stand_in):
    tell(ada, HOME)

    memory = MemoryPage.of(ada).rewrite(HOME, "I live in\r\n<b>Bergen</b>.").press("Save", HOME)

    assert "Corrected" in memory.rows["I live in <b>Bergen</b>."].text
    assert "Bergen" in (given := about(ada, stand_in))
    assert "Tromsø" not in given


def test_a_pinned_statement_leads_its_topic_until_it_is_unpinned(app, ada):
    seed_statements(app, {Topic.TASTE: ["old", "new"]})

    memory = MemoryPage.of(ada).press("Pin", "old")

    assert memory.statements == ["old", "new"]
    assert memory.press("Unpin", "old").statements == ["new", "old"]


def test_search_finds_notes_and_statements_in_any_spelling_and_outlasts_an_edit(app, ada):
    seed_statements(app, {Topic.HOME: ["我住在臺灣", HOME], Topic.WORK: ["I teach in Tromsø, 100%."]})
    for text in "Tromsø is cold", "Call me Captain":
        ada.post("/memory/notes", data={"text": text})

    memory = MemoryPage.of(ada).press("Search", q="TROMSO").press("Pin", HOME)

    assert memory.statements == [HOME, "I teach in Tromsø, 100%."]
    assert ("is cold" in memory.text, "Captain" in memory.text) == (True, False)
    assert memory.press("Search", q="台湾").statements == ["我住在臺灣"]
    assert memory.press("Search", q="% tromsø").statements == ["I teach in Tromsø, 100%."]
    assert "No results" in memory.press("Search", q="Oslo").text


def test_every_statement_is_reached_by_pages_and_the_first_shows_every_topic(app, ada, monkeypatch):
    monkeypatch.setattr("about_you.listing.PAGE", 7)
    tastes = [f"taste {n}" for n in range(10)]
    seed_statements(
        app, {Topic.HEALTH: [f"ill {n}" for n in range(5)], Topic.HOME: [HOME], Topic.TASTE: tastes}
    )

    memory = MemoryPage.of(ada)
    first = memory.press("Show all 10")
    second = first.press("Older")

    assert memory.statements == ["ill 4", "ill 3", "ill 2", HOME, "taste 9", "taste 8", "taste 7"]
    assert first.statements + second.statements == tastes[::-1]
    assert second.press("Remove", "taste 1").statements == ["taste 2", "taste 0"]
    assert MemoryPage.of(ada, "/memory?topic=taste&page=99").statements == ["taste 2", "taste 0"]


@pytest.mark.parametrize(
    "button",
    [["Search"], ["Add to memory"], ["Pin", "b"], ["Remove", "b"], ["Show all 3"], ["Delete"]],
    ids=str,
)
def test_any_button_saves_all_that_was_typed(app, ada, monkeypatch, button):
    monkeypatch.setattr("about_you.listing.PAGE", 2)
    seed_statements(app, {Topic.TASTE: ["a", "b", "c"]})
    ada.post("/memory/notes", data={"text": "An old note"})

    MemoryPage.of(ada).rewrite("c", "Rewritten").press(*button, text="A new note")

    assert "Rewritten" in (memory := MemoryPage.of(ada)).statements
    assert "A new note" in memory.text


@pytest.mark.parametrize(("bad", "status"), [(" ", 422), ("长" * 334, 413)])
def test_a_refused_correction_changes_nothing_and_loses_nothing(ada, bad, status):
    turn = tell(ada, ALLERGY, HOME)
    memory = MemoryPage.of(ada).rewrite(ALLERGY, bad).rewrite(HOME, "I live in Bergen.")
    ada.post(f"{turn.url}/forget")

    response = memory.submit("Pin", ALLERGY, text="A new note")

    assert response.status_code == status
    assert {bad, "I live in Bergen.", "A new note"} <= set(
        MemoryPage(Page(ada, response)).form.fields.values()
    )
    assert "Pinned" not in MemoryPage.of(ada).rows[ALLERGY].text


def test_a_tab_left_open_neither_undoes_a_correction_nor_loses_its_own(ada):
    tell(ada, HOME)
    idle, stale = MemoryPage.of(ada), MemoryPage.of(ada).rewrite(HOME, "I live in Oslo.")
    fresh = MemoryPage.of(ada).rewrite(HOME, "I live in Bergen.")
    fresh.press("Save", HOME)

    assert "your wording was added" not in fresh.press("Save", HOME).text
    assert idle.press("Save", HOME).statements == ["I live in Bergen."]
    memory = stale.press("Save", HOME)
    assert memory.statements == ["I live in Bergen."]
    assert memory.page.html.select_one("[id^=note-] textarea").text == "I live in Oslo."


def test_someone_else_cannot_change_a_statement(ada, bo):
    tell(ada, HOME)
    memory = MemoryPage.of(ada).rewrite(HOME, "I live in Oslo.")
    memory.form.visitor = bo

    memory.submit("Remove", HOME)

    assert MemoryPage.of(ada).statements == [HOME]
    assert MemoryPage.of(bo).statements == []


def test_the_page_says_when_older_chats_are_being_read_and_when_nothing_is_sent(app, ada):
    assert "still being read" not in ada.open("/memory").text

    change_all(app, User, statements_unread_below=1, recall_on=False)

    text = ada.open("/memory").text
    assert "still being read" in text
    assert "“Use past chats” is off" in text


def test_an_empty_account_is_invited_to_import(ada):
    assert all(ada.open(url).html.select(INVITATION) for url in ("/", "/memory"))

    tell(ada, HOME)

    assert not any(ada.open(url).html.select(INVITATION) for url in ("/new", "/memory"))
