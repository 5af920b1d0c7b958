"""Taking an import back."""

import io
import json
from pathlib import Path

import pytest
from sqlalchemy import select

from accounts import find_user
from database import db
from models import Attachment
from tests.transfer.conftest import assert_sound, rewrite
from tests.transfer.exports import chatgpt, encoded, unzipped


@pytest.fixture
def undo(app, ada):
    def undo(file_name="export.json"):
        page = ada.open("/transfer")
        card = next(card for card in page.html.select("section") if file_name in card.h2.text and card.form)
        form = page.form("Undo this import", within=card)
        assert [form.submit().status_code, form.submit().status_code] == [303, 303]
        with app.app_context():
            assert_sound(find_user("ada"))
        return ada.open("/transfer")

    return undo


def account(visitor):
    """All that is outside the bin."""
    files = unzipped(visitor.get("/export").data)
    chats = [chat for chat in json.loads(files["chats.json"]) if not chat["binned_at"]]
    return json.loads(files["account.json"]), chats


@pytest.mark.both_databases
def test_an_undo_takes_back_chats_merged_turns_notes_and_settings_and_the_same_file_brings_them_back(
    ada, bo, bring, cli, stored, undo
):
    bo.post("/settings", data={"instructions": "Be brief."})
    bo.post("/memory/notes", data={"text": "I live in Tromsø"})
    bo.open(bo.ask("Boats", files=[(io.BytesIO(b"oars"), "list.txt")]).url).form("Save to memory").submit()
    own = unzipped(bo.get("/export").data)
    Path("later").mkdir()
    Path("later/chatgpt.json").write_bytes(
        encoded([chatgpt("Tea", "a", "b", "c", "d"), chatgpt("Rain", "e", "f")])
    )
    for name, content in own.items():
        Path("later", Path(name).name).write_bytes(content)
    bring([chatgpt("Tea", "a", "b"), chatgpt("Rain", "e")])
    ada.ask("Mine")
    before = account(ada)
    assert cli("import", "later", "--user", "ada").exit_code == 0
    imported = account(ada)

    for _ in range(2):
        assert "This import was undone" in undo("later").text
        assert account(ada) == before
        assert ("c", "d") in stored()["Tea (from an undone import)"]
        assert "Boats" in ada.open("/bin").text

        assert "Chats imported: 1" in cli("import", "later", "--user", "ada").stdout
        assert account(ada) == imported


def test_an_undo_keeps_what_the_user_has_written_since(ada, bo, bring, stored, undo):
    def open_chat(title):
        ada.chat_url = next(
            a["href"] for a in ada.open("/new").html.select("#chat-list a") if title in a.text
        )
        return ada.open()

    bo.post("/settings", data={"instructions": "Theirs"})
    bo.post("/memory/notes", data={"text": "Theirs"})
    bring(chatgpt("Older", "a"), name="first.json")
    chats = [
        chatgpt(title, "a", "b", "c", "d")
        for title in ("Older", "Continued", "Noted", "Instructed", "Unused")
    ]
    bring([account(bo)[0], chatgpt("Retried", "a"), *chats])

    for title in ("Older", "Continued"):
        open_chat(title)
        ada.ask("Mine")
    open_chat("Retried").turns[0].press("Retry")
    ada.settled()
    ada.open(open_chat("Noted").turns[0].url).form("Save to memory").submit(text="From a turn")
    open_chat("Instructed")
    ada.open(f"{ada.chat_url}/settings").form("Save").submit(instructions="Mine")
    ada.post("/settings", data={"instructions": "Mine"})
    rewrite(ada, "Theirs", "Mine")
    settings, chats = account(ada)

    page = undo()

    assert account(ada) == (settings, [chat for chat in chats if chat["title"] != "Unused"])
    assert "Kept because they have changed since: 8" in page.text


def test_what_was_forgotten_deleted_or_binned_before_an_undo_stays_so_after_importing_again(ada, bring, undo):
    bring(chatgpt("Older", "a", "b"), name="first.json")
    later = [chatgpt(title, "a", "b", "c", "d", "e", "f") for title in ("Older", "New", "Binned")]
    bring(later)
    for link in ada.open("/new").html.select("#chat-list a"):
        turns = ada.open(link["href"]).turns
        ada.post(f"{turns[1].url}/forget")
        ada.post(f"{turns[2].url}/delete")
        if "Binned" in link.text:
            ada.post(f"{link['href']}/delete")

    undo()
    bring(later)

    assert {
        chat["title"]: [(turn["question"], "forgotten" in turn) for turn in chat["turns"]]
        for chat in account(ada)[1]
    } == {title: [("a", False), ("c", True)] for title in ("Older", "New")}


def test_undone_turns_reach_no_model(ada, bring, stand_in, undo):
    bring(chatgpt("Boats", "Hello", "Hi."), name="first.json")
    bring(
        [
            chatgpt("Boats", "Hello", "Hi.", "My sailboat is Heron", "Nice."),
            chatgpt("More", "My sailboat is red"),
        ]
    )
    ada.chat_url = ada.open("/new").html.select("#chat-list a:-soup-contains(Boats)")[0]["href"]
    ada.open()
    assert "Heron" in ada.open("/search?q=sailboat").text

    undo()

    ada.ask("What is my sailboat?")
    assert stand_in.last.messages[0] == ("user", "Hello")
    assert [text for text in ("Heron", "is red") if text in stand_in.last.text] == []


def test_an_undo_takes_back_files_that_came_late_and_edits_to_notes(app, ada, bo, bring, undo):
    bo.post("/memory/notes", data={"text": "Old"})
    bo.ask("Read this", files=[(io.BytesIO(b"buy oat milk"), "list.txt")])
    settings, chats = account(bo)
    bring([settings, *chats], name="first.json")
    before = account(ada)
    rewrite(bo, "Old", "New")
    report = bring(bo.get("/export").data, name="whole.zip")
    assert (report.attachments, report.notes) == (1, 1)

    undo("whole.zip")

    assert account(ada) == before
    with app.app_context():
        assert len(db.session.scalars(select(Attachment)).all()) == 1


def test_an_import_that_added_nothing_does_not_hide_the_one_to_undo_and_only_its_owner_can(
    ada, bo, bring, undo
):
    for _ in range(3):
        bring(chatgpt("Tea", "a", "b"))

    assert bo.post(ada.open("/transfer").form("Undo this import").action).status_code == 404
    page = undo()
    assert ("This import was undone" in page.text, "Undo this import" in page.text) == (True, False)
    assert account(ada)[1] == []
