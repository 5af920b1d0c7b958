"""Notes: none is lost without a word, and none outlives what the user took from the model."""

import pytest

from database import now
from tests.servers import files_holding


def edit(form, old, new):
    [name] = [name for name, text in form.fields.items() if text == old and name.startswith("note-")]
    form.fields[name] = new
    return form


def listed(visitor):
    return [box.text for box in visitor.open("/memory").html.select("[id^=note-] textarea")]


def note(visitor, *texts):
    for text in texts:
        assert visitor.post("/memory/notes", data={"text": text}).status_code == 303


def test_a_note_is_given_with_its_date_until_it_is_changed_or_deleted(ada, bo, stand_in):
    ada.open("/memory").form("Add to memory").submit(text="I live in Tromsø")
    ada.ask("hi")
    assert f"[{now():%Y-%m-%d}] I live in Tromsø" in stand_in.last.system
    bo.ask("hi")
    assert "Tromsø" not in stand_in.last.text

    edit(ada.open("/memory").form("Save"), "I live in Tromsø", "I live in Bergen").submit()
    stand_in.will("Hello! How is Bergen?")
    ada.ask("hi")
    assert "Bergen" in stand_in.last.system
    assert "Tromsø" not in stand_in.last.text

    ada.open("/memory").form("Delete").submit()
    ada.ask("hi")
    assert "Bergen" not in stand_in.last.text


@pytest.mark.parametrize("button", ["Save", "Add to memory", "Delete"])
def test_every_button_saves_all_that_was_typed(ada, button):
    note(ada, "one", "two", "three")
    form = ada.open("/memory").form(button)

    edit(edit(form, "one", "ONE"), "two", "TWO").submit(text="four")

    assert listed(ada) == ["four", *([] if button == "Delete" else ["three"]), "TWO", "ONE"]


@pytest.mark.both_databases
def test_a_stale_tab_undoes_nothing_and_loses_nothing(ada):
    note(ada, "one", "two")
    ada.post("/settings", data={"recall_across_providers": "1"})
    stale = ada.open("/memory").form("Save")
    fresh = edit(edit(ada.open("/memory").form("Save"), "one", "ONE"), "two", "TWO")
    fresh.submit(recall_across_providers="0")

    edit(stale, "two", "2")
    for _ in range(2):
        stale.submit()

    assert listed(ada) == ["2", "TWO", "ONE"]
    assert ada.open("/memory").html.select_one("#recall_across_providers")["aria-checked"] == "false"


def test_a_refused_save_hands_every_edit_back(ada):
    note(ada, "one", "two")

    response = edit(edit(ada.open("/memory").form("Save"), "one", "x" * 4001), "two", "TWO").submit(
        text="new"
    )

    assert response.status_code == 413
    assert all(f">{text}</textarea>" in response.text for text in ("x" * 4001, "TWO", "new"))
    assert listed(ada) == ["two", "one"]


@pytest.mark.both_databases
@pytest.mark.parametrize(
    ("away", "back"), [("{turn}/forget", "{turn}/unforget"), ("{chat}/delete", "{chat}/restore")]
)
def test_a_note_rests_visibly_with_its_turn_and_returns_with_it(ada, stand_in, away, back):
    places = {"turn": ada.ask("My boat is Heron").url, "chat": ada.chat_url}
    ada.post(f"{places['turn']}/remember")

    ada.post(away.format(**places))
    ada.new_chat()
    ada.ask("What is my boat called?")
    assert "Heron" not in stand_in.last.text
    assert "My boat is Heron Paused" in ada.open("/memory").text

    ada.post(back.format(**places))
    ada.ask("hi")
    assert "Heron" in stand_in.last.system


def test_a_rewritten_note_outlives_its_turn_and_its_chat(ada, stand_in):
    turn = ada.ask("My boat is Heron")
    ada.post(f"{turn.url}/remember")
    edit(ada.open("/memory").form("Save"), "My boat is Heron", "I sail").submit()

    for address in (f"{turn.url}/forget", f"{ada.chat_url}/delete", f"{ada.chat_url}/erase"):
        ada.post(address)
    ada.new_chat()
    ada.ask("hi")

    assert "I sail" in stand_in.last.system


def test_deleting_a_turn_first_says_that_its_note_goes_too(ada):
    turn = ada.ask("My boat is Heron")
    ada.post(f"{turn.url}/remember")

    assert "1 memory saved from it is deleted too" in ada.open(turn.url).text


def test_a_note_can_be_written_again_while_its_first_source_is_in_the_bin(ada):
    ada.post(f"{ada.ask('I avoid peanuts').url}/remember")
    ada.post(f"{ada.chat_url}/delete")

    note(ada, "I avoid peanuts")

    assert listed(ada) == ["I avoid peanuts"]
    assert "Paused" not in ada.open("/memory").text


def test_deleting_a_note_withholds_what_repeated_it_before_an_edit(ada, stand_in):
    note(ada, "I live in Tromsø")
    stand_in.will("Hello! How is Tromsø?")
    ada.ask("hi")
    edit(ada.open("/memory").form("Save"), "I live in Tromsø", "I live in Tromsø now").submit()

    ada.open("/memory").form("Delete").submit()
    ada.ask("hi")

    assert "Tromsø" not in stand_in.last.text


def test_a_deleted_note_leaves_the_disk(ada, tmp_path):
    note(ada, "My boat is Heron")

    ada.open("/memory").form("Delete").submit()

    assert not files_holding(tmp_path / "data", "Heron")
