"""Backing up a whole installation, and restoring it on either database."""

import io
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import inspect, select

from chat import sharing
from commands import installation
from config import current_settings
from database import Base, db
from tests.projects.steps import add_files, say, sent_with
from tests.sharing.links import share, shown
from tests.transfer.exports import unzipped, zipped
from tests.transfer.histories import make_account
from tests.visitor import Visitor
from transfer import backup

# Most of these take seconds each.
pytestmark = pytest.mark.slow


def everything():
    with installation():
        assert {*Base.metadata.tables, "alembic_version"} == set(inspect(db.engine).get_table_names())
        tables = {
            table.name: db.session.execute(select(table).order_by(*table.primary_key)).all()
            for table in Base.metadata.sorted_tables
            if table.name != "facts"
        }
        return tables, {file.name: file.read_bytes() for file in current_settings().attachments_dir.iterdir()}


@pytest.fixture
def move(monkeypatch, tmp_path):
    """Points later commands at another installation."""

    def move(folder, url=""):
        monkeypatch.setenv("FORGETMENOT_DATA_DIR", str(tmp_path / folder))
        monkeypatch.setenv("DATABASE_URL", url)

    return move


def populate(*seeds):
    with installation():
        for seed in seeds:
            make_account(f"user{seed}", seed)


def test_sqlite_to_mariadb_and_back_keeps_every_row_and_file(cli, mariadb, move, start_app):
    populate(*range(6))
    original = everything()
    assert all(original[0][name] for name in ("turns", "notes", "attachments", "changes"))

    for folder, url in [("on-mariadb", mariadb.new_database()), ("on-sqlite", "")]:
        assert cli("backup", "all.zip").exit_code == 0
        move(folder, url)
        assert cli("restore", "all.zip").exit_code == 0
        assert everything() == original

    assert Visitor(start_app(), "user0").ask("Still here?").status == "done"


@pytest.mark.both_databases
def test_a_backup_is_of_one_moment_while_people_go_on_chatting(
    ada, cli, monkeypatch, move, stand_in, start_app
):
    ada.ask("Before")
    tables = backup._tables

    def interleaved(*arguments):
        for table in tables(*arguments):
            if table.name == "turns":
                ada.ask("Meanwhile")
            yield table

    with monkeypatch.context() as patch:
        patch.setattr(backup, "_tables", interleaved)
        assert "Turns: 1." in cli("backup", "all.zip").stdout
    move("elsewhere")
    cli("restore", "all.zip")

    restored = Visitor(start_app(), "ada")
    restored.chat_url = "/"
    restored.ask("After")
    assert [text for _, text in stand_in.last.messages] == ["Before", "Answer to: Before", "After"]


@pytest.mark.both_databases
def test_a_restore_overwrites_only_when_asked(cli):
    populate(1)
    cli("backup", "all.zip")
    then = everything()
    populate(2, 3)
    now = everything()
    assert now[1] != then[1]

    refused = cli("restore", "all.zip")
    assert (refused.exit_code, "--replace" in refused.stderr, everything()) == (1, True, now)

    assert cli("restore", "all.zip", "--replace").exit_code == 0
    assert everything() == then


@pytest.mark.both_databases
def test_a_restore_refuses_while_a_server_is_running(cli, serve):
    populate(1)
    cli("backup", "all.zip")
    server = serve()

    result = cli("restore", "all.zip", "--replace")
    server.stop()

    assert (result.exit_code, "Stop the server" in result.stderr) == (1, True)
    assert cli("restore", "all.zip", "--replace").exit_code == 0


@pytest.mark.both_databases
def test_a_bad_backup_changes_nothing(cli, tmp_path):
    populate(1, 2, 3)
    cli("backup", "all.zip")
    cli("export", "export.zip", "--user", "user1")
    files = unzipped((tmp_path / "all.zip").read_bytes())
    before = everything()

    def edited(sql):
        (tmp_path / "edited").write_bytes(files["database.sqlite"])
        with closing(sqlite3.connect(tmp_path / "edited")) as database:
            database.executescript(sql)
        return zipped(files | {"database.sqlite": (tmp_path / "edited").read_bytes()})

    for content, cause in [
        (b"", "not a backup"),
        (zipped(files)[:-40], "cut short"),
        ((tmp_path / "export.zip").read_bytes(), "forgetmenot import"),
        (zipped(files | {"database.sqlite": b""}), "damaged"),
        (zipped(files | {"database.sqlite": b"nonsense" * 100}), "damaged"),
        (zipped(files | {"manifest.json": {"format": backup.FORMAT, "version": 2}}), "newer release"),
        (edited("UPDATE alembic_version SET version_num = '9999'"), "newer release"),
        (edited("UPDATE attachments SET file = '../secret-key'"), "did not make"),
        (edited("DELETE FROM chats"), "nothing was changed"),
    ]:
        (tmp_path / "bad.zip").write_bytes(content)
        result = cli("restore", "bad.zip", "--replace")
        assert (result.exit_code, cause in result.stderr) == (1, True), result.stderr
    assert everything() == before


@pytest.mark.both_databases
def test_a_backup_without_the_attachments_folder_fails_and_restoring_it_loses_no_file(cli, tmp_path):
    populate(1, 2, 3)
    before = everything()
    folder = tmp_path / "data" / "attachments"
    folder.rename(tmp_path / "unmounted")

    result = cli("backup", "all.zip")
    assert (result.exit_code, f"could not be read: {len(before[1])}" in result.stderr) == (1, True)

    (tmp_path / "unmounted").replace(folder)
    assert cli("restore", "all.zip", "--replace").exit_code == 0
    assert everything() == before


def test_an_incomplete_backup_spares_the_last_one_and_says_so_when_restored(cli, move, tmp_path):
    populate(1, 2, 3)
    cli("backup", "all.zip")
    whole = (tmp_path / "all.zip").read_bytes()
    next((tmp_path / "data" / "attachments").iterdir()).unlink()

    result = cli("backup", "all.zip")

    assert (result.exit_code, "all.incomplete.zip" in result.stderr) == (1, True)
    assert (tmp_path / "all.zip").read_bytes() == whole
    move("elsewhere")
    restored = cli("restore", "all.incomplete.zip")
    assert (restored.exit_code, "are missing: 1" in restored.stderr) == (0, True)


@pytest.mark.both_databases
def test_a_file_deleted_during_a_backup_does_not_make_it_incomplete(ada, cli, monkeypatch, move):
    ada.ask("Read this", files=[(io.BytesIO(b"buy oat milk"), "list.txt")])
    file_names = backup._file_names

    def erase_the_chat_first(connection):
        ada.post(f"{ada.chat_url}/delete")
        ada.post(f"{ada.chat_url}/erase")
        return file_names(connection)

    with monkeypatch.context() as patch:
        patch.setattr(backup, "_file_names", erase_the_chat_first)
        result = cli("backup", "all.zip")

    assert (result.exit_code, "Turns: 1. Files: 0." in result.stdout) == (0, True)
    move("elsewhere")
    assert cli("restore", "all.zip").stderr == ""


@pytest.mark.both_databases
def test_a_restore_sets_aside_the_accounts_and_files_that_it_replaces(cli, tmp_path):
    populate(1)
    cli("backup", "all.zip")
    populate(2, 3)
    replaced = everything()

    result = cli("restore", "all.zip", "--replace")

    [set_aside] = (tmp_path / "data").glob("replaced-*.zip")
    assert str(set_aside) in result.stdout
    assert everything()[1] != replaced[1]
    assert cli("restore", set_aside, "--replace").exit_code == 0
    assert everything() == replaced


def test_a_restored_project_has_its_files_and_is_still_separate(ada, cli, move, stand_in, start_app):
    project = ada.new_project(separate="1")
    add_files(ada, project, {"log.txt": "Left port at six."})
    say(ada, "My boat is called Heron.", project)
    cli("backup", "all.zip")
    move("elsewhere")
    cli("restore", "all.zip")

    restored = Visitor(start_app(), "ada")
    assert "Left port at six." in sent_with(restored, stand_in, "Hello", project)
    assert "Heron" not in sent_with(restored, stand_in, "What is my boat called?")


def test_public_links_still_open_after_a_move(ada, app, cli, move, start_app):
    with app.app_context():
        sharing.set_allows_public(True)
    ada.ask("Hello")
    link = share(ada, public="1")
    cli("backup", "all.zip")
    move("elsewhere")
    cli("restore", "all.zip")

    assert shown(Visitor(start_app()), link) == [("Hello", "Answer to: Hello")]


@pytest.mark.both_databases
def test_after_a_restore_a_new_memory_is_not_taken_for_a_deleted_one(
    ada, cli, database_url, move, request, start_app
):
    asked = ada.ask("Remember that my locker is 12")
    asked.press("Undo")
    cli("backup", "all.zip")
    move("elsewhere", request.getfixturevalue("mariadb").new_database() if database_url else "")
    cli("restore", "all.zip")
    restored = Visitor(start_app(), "ada")

    restored.ask("Remember that my bike is blue")
    restored.post(f"{asked.url}/edit", data={"question": "Never mind"})

    notes = restored.open("/memory").html.select("textarea[name^=note-]")
    assert [note.text for note in notes] == ["my bike is blue"]
