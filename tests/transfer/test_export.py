"""Taking chats away, and bringing them back unchanged."""

import json
import re
from dataclasses import fields
from pathlib import Path
from threading import Event

import pytest
from sqlalchemy import select, true

from accounts import add_user, find_user
from chat import bin
from database import db
from models import Chat, Turn
from tests.transfer.exports import chatgpt, chatgpt_tree, node, unzipped, zipped
from tests.transfer.histories import make_account
from tests.visitor import PASSWORD
from transfer import exporting, schema

MANUAL = Path(__file__).parents[2] / "docs" / "import-export.md"


def exported(app, name):
    with app.app_context():
        return b"".join(exporting.everything(find_user(name)))


def lasting(export):
    """An export's files, without the time at which each binned chat's 30 days began."""
    files = unzipped(export)
    return files | {"chats.json": re.sub(rb'"binned_at": "[^"]+"', b"binned", files["chats.json"])}


def rows(app, name):
    """An account's turns as the database has them, so that a field the export forgot is missed."""
    left_here = {"id", "chat_id", "parent_id", "given", "user_id", "last_turn_id", "source"}
    left_here |= {"version", "revision", "reshaped", "binned_at"}
    columns = [column for column in (*Turn.__table__.c, *Chat.__table__.c) if column.name not in left_here]
    with app.app_context():
        mine = select(*columns).join_from(Turn, Chat).where(Chat.user_id == find_user(name).id)
        return db.session.execute(mine.order_by(Turn.key)).all()


@pytest.mark.both_databases
def test_export_import_and_export_again_gives_the_same_content(app, bring, monkeypatch):
    # These texts are all alike, so a search for repeats would withhold more answers after every import.
    monkeypatch.setattr("transfer.writer.ChatWriter.withhold_repeats", lambda _: None)
    for seed in range(6):
        with app.app_context():
            make_account(f"writer{seed}", seed)
            add_user(f"reader{seed}", PASSWORD)
        first = exported(app, f"writer{seed}")

        report = bring(first, user=f"reader{seed}")
        second = exported(app, f"reader{seed}")

        assert (report.problems, report.skipped) == ([], {})
        assert lasting(second) == lasting(first)
        assert rows(app, f"reader{seed}") == rows(app, f"writer{seed}")
        for home in (f"writer{seed}", f"reader{seed}"):
            again = bring(second, user=home)
            assert (again.known_turns, again.new_turns, again.notes) == (report.new_turns, 0, 0)
            assert lasting(exported(app, home)) == lasting(first)


def test_the_page_and_the_command_export_the_same_and_only_ones_own(ada, bo, cli, tmp_path):
    ada.ask("My boat is Heron")
    bo.ask("My boat is Egret")

    assert cli("export", "ada.zip", "--user", "ada").exit_code == 0

    files = unzipped(ada.get("/export").data)
    assert files == unzipped((tmp_path / "ada.zip").read_bytes())
    assert [turn["question"] for chat in json.loads(files["chats.json"]) for turn in chat["turns"]] == [
        "My boat is Heron"
    ]
    assert bo.get(f"{ada.chat_url}/export?format=json").status_code == 404


def test_an_export_that_cannot_be_written_says_why(ada, cli):
    result = cli("export", "nowhere/ada.zip", "--user", "ada")

    assert (result.exit_code, "Cannot write nowhere/ada.zip" in result.stderr) == (1, True)


def test_markdown_holds_the_current_branch_and_json_every_branch_under_a_safe_name(ada, bring):
    question = node("q", "root", "user", "Green?")
    answers = node("a", "q", "assistant", "No."), node("b", "q", "assistant", "**Yes.**")
    bring(chatgpt_tree('../茶"; x=1', question, *answers, current="b"))
    chat_url = ada.open("/").composer.action.removesuffix("/turns")

    markdown, whole = (ada.get(f"{chat_url}/export?format={kind}", buffered=True) for kind in ("md", "json"))

    assert markdown.text == '# ../茶"; x=1\n\n## You · 2025-06-15 15:06\n\nGreen?\n\n## Answer\n\n**Yes.**\n'
    assert [turn["answer"] for turn in whole.json["turns"]] == ["No.", "**Yes.**"]
    assert markdown.headers["Content-Disposition"] == (
        "attachment; filename=chat.md; filename*=UTF-8''%E8%8C%B6%20x%201.md"
    )
    assert bring(whole.data).known_chats == 1


def test_a_running_reply_is_exported_as_interrupted_and_a_later_export_completes_it(
    ada, bo, bring, stand_in, stored
):
    stand_in.will("One", gate := Event(), " two")
    ada.send("Count")
    ada.until(lambda _: stored() == {"Count": [("Count", "One")]})
    bring(ada.get("/export").data, user="bo")
    assert [(turn.status, turn.answer) for turn in bo.open("/").turns] == [("interrupted", "One")]

    gate.set()
    ada.settled()
    bring(ada.get("/export").data, user="bo")

    assert [(turn.status, turn.answer) for turn in bo.open("/").turns] == [("done", "One two")]
    assert len(stand_in.requests) == 1


def test_an_import_keeps_settings_chosen_here_and_reports_what_it_cannot_use(app, bo, bring):
    account = {"format": "forgetmenot.account", "version": 1, "notes": []}
    bring(account | {"settings": {"instructions": "Mine"}})

    report = bring(
        account | {"settings": {"instructions": "Theirs", "timezone": "Mars/Base", "language": "zh"}}
    )

    with app.app_context():
        ada = find_user("ada")
    assert (ada.instructions, ada.timezone, ada.language) == ("Mine", "UTC", "zh")
    assert (report.settings, report.skipped) == (1, {"setting": 1})


def test_the_manuals_example_imports_and_edited_copies_cannot_break_the_rules(bring, stored):
    def example(source, **last_turn):
        chat = json.loads(re.search(r"```json\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
        chat["turns"][-1] |= last_turn
        return chat | {"source": source, "title": source}

    chats = [
        example("waiting", status="waiting"),
        example("lost", attachments=[{"name": "a.txt", "sha256": "../secret-key"}]),
        example("loop", parent="b"),
        example("twice", key="a"),
        example("far", created_at="9999-12-31T23:59:59-12:00"),
    ]
    report = bring(zipped({"chats.json": chats, "other.json": chatgpt("Tea", "a")}))

    assert stored()["waiting"] == stored()["lost"] == [("Green or black?", "Green."), ("Why?", "")]
    assert (report.new_chats, report.skipped) == (3, {"damaged": 3, "attachment": 1})


@pytest.mark.parametrize(
    "record",
    [
        "AccountRecord",
        "SettingsRecord",
        "ChatRecord",
        "TurnRecord",
        "AttachmentRecord",
        "NoteRecord",
        "ProjectRecord",
    ],
)
def test_the_manual_names_every_exported_field(record):
    manual = MANUAL.read_text()

    assert [each.name for each in fields(getattr(schema, record)) if f"`{each.name}`" not in manual] == []


def test_a_permanently_deleted_chat_is_not_exported_while_it_waits_to_be_erased(app, ada):
    for title in ("Gone", "Binned"):
        ada.new_chat()
        ada.ask(title)
        ada.post(f"{ada.chat_url}/delete")
        if title == "Gone":
            with app.app_context():
                bin.expire(find_user("ada"), true())

    assert [chat["title"] for chat in json.loads(unzipped(exported(app, "ada"))["chats.json"])] == ["Binned"]
