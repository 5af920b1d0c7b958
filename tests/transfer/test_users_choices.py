"""Importing never brings back, widens or overwrites what the user has decided here."""

import io
import json
from datetime import timedelta

import pytest
from sqlalchemy import delete, select, update

from accounts import find_user
from app import delete_expired
from database import db, now, rows_changed, writing
from models import Chat, Note, Tombstone
from tests.transfer.conftest import rewrite
from tests.transfer.exports import activity, ai_studio, chatgpt, chatgpt_tree, node, unzipped

CODE = "My locker code is 4471"
FIRST = node("q", "root", "user", CODE), node("a", "q", "assistant", "Noted.")
REGENERATED = chatgpt_tree("Gym", *FIRST, node("b", "q", "assistant", "4471, noted."), current="b")
REWORDED = chatgpt_tree(
    "Gym",
    *FIRST,
    node("r", "root", "user", "The locker code is 4471"),
    node("b", "r", "assistant", "Noted."),
    current="b",
)
LATER_VERSIONS = {
    "regenerated": (chatgpt_tree("Gym", *FIRST), REGENERATED),
    "reworded": (chatgpt_tree("Gym", *FIRST), REWORDED),
    "answered": (chatgpt_tree("Gym", FIRST[0]), REGENERATED),
    "rerun in a known chat": (ai_studio(CODE, "Noted.", id="1"), ai_studio(CODE, "4471, noted.", id="1")),
    "rerun": (ai_studio(CODE, "Noted."), ai_studio(CODE, "4471, noted.")),
}


@pytest.fixture
def given(stand_in):
    """What the model is given for a question in a new chat."""

    def given(visitor):
        visitor.new_chat()
        visitor.ask("What is my locker code?")
        return stand_in.last.text

    return given


@pytest.fixture
def notes(app):
    def notes(name):
        with app.app_context():
            own = select(Note).filter_by(user_id=find_user(name).id)
            return db.session.scalars(own.order_by(Note.created_at, Note.id)).all()

    return notes


def export(visitor, as_released=False):
    """The visitor's account and chats, as this release or the first wrote them."""
    files = unzipped(visitor.get("/export").data)
    records = [json.loads(files["account.json"]), *json.loads(files["chats.json"])]
    if as_released:
        for record in records:
            record.pop("deleted", None)
            for holder in record.get("turns", [record]):
                holder["notes"] = [
                    {"text": note["text"], "written_at": note["written_at"]}
                    for note in holder.get("notes", [])
                ]
    return records


@pytest.mark.parametrize("change", LATER_VERSIONS)
@pytest.mark.parametrize("removal", ["forget", "delete"])
def test_a_later_version_of_a_forgotten_or_deleted_turn_is_not_recalled(ada, bring, given, change, removal):
    earlier, later = LATER_VERSIONS[change]
    bring(earlier)
    assert ada.post(f"{ada.open('/').turns[0].url}/{removal}").status_code == 303

    bring(later)

    assert "4471" not in given(ada)


@pytest.mark.parametrize("removal", ["forget", "delete"])
def test_a_later_exports_answers_that_repeat_it_are_withheld(ada, cli, given, tmp_path, removal):
    def bring(*chats):
        (tmp_path / "export.json").write_text(json.dumps(chats))
        assert cli("import", tmp_path / "export.json", "--user", "ada").exit_code == 0

    first = "Hello", "Hi.", CODE, "Noted."
    bring(chatgpt("Gym", *first))
    ada.post(f"{ada.open('/').turns[1].url}/{removal}")

    bring(
        chatgpt("Locker", "Hi", "Hi.", "Hello", "Hi.", "Which locker code?", "Your locker code is 4471."),
        chatgpt("Gym", *first, "What was my locker code?", "Your locker code is 4471.", "Lock?", "Try Abus."),
    )

    assert "4471" not in given(ada)
    assert ada.open("/memory/withheld").text.count("Your locker code is 4471.") == 2


def test_the_turns_after_a_forgotten_one_are_recalled(ada, bring, given):
    bring(chatgpt("Gym", "Hello", "Hi."))
    ada.post(f"{ada.open('/').turns[0].url}/forget")

    bring(chatgpt("Gym", "Hello", "Hi.", CODE, "Noted."))

    assert "4471" in given(ada)


@pytest.mark.both_databases
def test_a_deleted_turn_stays_deleted_here_and_wherever_the_account_moves(ada, bo, bring, stored):
    bring(chatgpt("Gym", "a", "b", CODE, "Noted."))
    before = export(ada)
    ada.post(f"{ada.open('/').turns[1].url}/delete")
    bring(export(ada), user="bo")

    for name in ("ada", "bo"):
        bring(before, user=name)
        report = bring(chatgpt("Gym", "a", "b", CODE, "Noted.", "c", "d"), user=name)

        assert (report.new_turns, report.known_turns, report.skipped) == (1, 1, {"deleted": 1})
        assert stored(name, every_version=True) == stored(name) == {"Gym": [("a", "b"), ("c", "d")]}


def test_a_deleted_prompt_stays_out_of_a_later_takeout(ada, bring, stored):
    log = [
        activity(f"Prompted {text}", f"01T10:0{at}:00", "<p>Yes</p>", chat="ab12")
        for at, text in enumerate("abc")
    ]
    bring(log[:2])
    ada.post(f"{ada.open('/').turns[1].url}/delete")

    bring(log[1:])

    assert stored(every_version=True) == stored() == {"a": [("a", "Yes"), ("c", "Yes")]}


def test_a_gap_shows_a_deletion_from_before_they_were_recorded(app, ada, bring, stored):
    turns = [ada.ask(text) for text in ("a", CODE, "c")]
    before = export(ada, as_released=True)
    ada.post(f"{turns[1].url}/delete")
    with app.app_context(), writing():
        rows_changed(delete(Tombstone))

    bring(before)

    assert [question for question, _ in stored(every_version=True)["a"]] == ["a", "c"]


def test_an_import_never_turns_sharing_on_nor_undoes_a_setting_put_back(app, ada, bo, bring):
    shared = {"recall_across_providers": "1", "instructions": CODE, "model": "gemini:gemini-pro-latest"}
    ada.post("/settings", data=shared)
    older = export(ada)
    ada.post(
        "/settings", data={"recall_across_providers": "0", "instructions": "", "model": "", "recall_on": "0"}
    )

    bring(older)
    elsewhere = bring(older, user="bo")

    with app.app_context():
        own, other = find_user("ada"), find_user("bo")
    assert (own.recall_across_providers, own.recall_on, own.instructions, own.model) == (
        False,
        False,
        "",
        None,
    )
    assert (other.recall_across_providers, other.instructions) == (False, CODE)
    assert elsewhere.skipped == {"sharing": 1}


@pytest.mark.parametrize(
    "flag", [{"recall_on": False}, {"private": True}, {"binned_at": "2026-01-01T00:00:00Z"}]
)
@pytest.mark.parametrize("flagged", ["here", "in the later export"])
def test_merged_turns_are_shared_no_more_widely_than_either_copy_of_their_chat(
    ada, bo, bring, given, flag, flagged
):
    bo.ask("Hello")
    earlier = export(bo)[1]
    bo.ask(CODE)
    later = export(bo)[1]

    bring(earlier | (flag if flagged == "here" else {}))
    assert bring(later | ({} if flagged == "here" else flag)).new_turns == 1

    assert "4471" not in given(ada)


@pytest.mark.both_databases
def test_attachments_arrive_with_the_zip_after_the_chats_came_alone(ada, bo, bring, stand_in):
    bo.ask("Read this", files=[(io.BytesIO(b"buy oat milk"), "list.txt")]).press("Regenerate")
    bo.settled()
    whole = bo.get("/export").data
    for _ in range(2):
        alone = bring(unzipped(whole)["chats.json"])
        assert (alone.extended_chats, alone.skipped) == (0, {"attachment": 2})
    ada.chat_url = "/"
    ada.ask("And?")

    report, again = bring(whole), bring(whole)

    assert (report.extended_chats, report.attachments, again.attachments) == (1, 2, 0)
    ada.ask("And now?")
    assert "buy oat milk" in stand_in.last.text


@pytest.mark.parametrize("as_released", [True, False])
def test_notes_keep_their_order_and_their_edits(ada, bo, bring, notes, as_released):
    ada.post("/memory/notes", data={"text": "first"})
    ada.post("/memory/notes", data={"text": "second"})
    ada.open(ada.ask("Hello").url).form("Save to memory").submit(text="third")
    ada.post("/memory/notes", data={"text": "fourth"})
    rewrite(ada, "first", "first, edited")
    account, chat = export(ada, as_released)

    bring(chat, user="bo")
    bring(account, user="bo")
    assert [(note.text, note.written_at) for note in notes("bo")] == [
        (note.text, note.written_at) for note in notes("ada")
    ]

    for visitor in (ada, bo):
        rewrite(visitor, "second", "2nd")
        rewrite(visitor, "third", "3rd")
        visitor.post("/memory/notes", data={"delete": notes(visitor.name)[3].id})
        bring([account, chat], user=visitor.name)
        assert [note.text for note in notes(visitor.name)] == ["first, edited", "2nd", "3rd"]


def test_a_later_export_brings_its_edits_but_overwrites_none_made_here(ada, bo, bring, notes):
    for text in ("one", "two"):
        bo.post("/memory/notes", data={"text": text})
    bring(export(bo))
    rewrite(ada, "two", "two, here")

    for edit in ("there", "there again"):
        for note, text in zip(notes("bo"), ("one", "two"), strict=True):
            rewrite(bo, note.text, f"{text}, {edit}")
        bring(export(bo))

        assert [note.text for note in notes("ada")] == [f"one, {edit}", "two, here", f"two, {edit}"]


def test_the_note_of_a_forgotten_turn_arrives_resting(ada, bo, bring, given):
    bo.open(bo.ask("Hello").url).form("Save to memory").submit(text=CODE)
    account, chat = export(bo)
    chat["turns"][0]["forgotten"] = True

    assert bring([account, chat]).notes == 1

    turn = ada.open("/").turns[0]
    assert "4471" not in given(ada)
    ada.post(f"{turn.url}/unforget")
    assert "4471" in given(ada)


def test_a_chat_binned_long_ago_gets_thirty_days_from_the_import(app, ada, bo, bring, stored):
    bo.ask("Old")
    chat = export(bo)[1] | {"binned_at": (now() - timedelta(days=90)).isoformat()}
    bring(chat)

    for days, left in [(29, ["Old"]), (2, [])]:
        with app.app_context():
            binned_at = db.session.scalars(select(Chat.binned_at).where(Chat.binned_at.is_not(None))).one()
            with writing():
                earlier = binned_at - timedelta(days=days)
                rows_changed(update(Chat).filter_by(binned_at=binned_at).values(binned_at=earlier))
            delete_expired()
        assert list(stored()) == left


def test_a_saved_memory_that_an_edited_message_replaced_stays_replaced(ada, bring):
    turn = ada.ask("Remember that my locker is 12")
    older = ada.get("/export").data
    ada.post(f"{turn.url}/edit", data={"question": "Remember that my locker is 21"})
    ada.settled()

    bring(older, "export.zip")

    notes = ada.open("/memory").html.select("textarea[name^=note-]")
    assert [note.text for note in notes] == ["my locker is 21"]
