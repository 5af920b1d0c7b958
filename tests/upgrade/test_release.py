"""What the release stored, exported and backed up opens whole, and no command upgrades under its server."""

import json
from pathlib import Path

import pytest
from sqlalchemy import NullPool, create_engine, text

from config import load_settings
from tests.remote import create_first_account
from tests.transfer.exports import unzipped
from tests.visitor import Visitor

pytestmark = pytest.mark.both_databases


@pytest.fixture
def move(request, database_url, monkeypatch, tmp_path):
    """Points what follows at an empty installation, on the same kind of database."""

    def move(folder):
        url = request.getfixturevalue("mariadb").new_database() if database_url else ""
        monkeypatch.setenv("FORGETMENOT_DATA_DIR", str(tmp_path / folder))
        monkeypatch.setenv("DATABASE_URL", url)

    return move


def cut_down(today, released):
    """`today` without the fields that the release did not write."""
    if isinstance(released, dict):
        return {name: cut_down(today.get(name), value) for name, value in released.items()}
    if isinstance(released, list):
        return [cut_down(*pair) for pair in zip(today, released, strict=True)]
    return today


def contents(export):
    files = unzipped(export)
    account, chats = (json.loads(files.pop(name)) for name in ("account.json", "chats.json"))
    for record in (account, *chats):
        del record["version"]
    for chat in chats:
        chat["binned_at"] = bool(chat["binned_at"])
    return {"account": account, "chats": chats, "files": files}


def assert_whole(ada, stand_in):
    released = contents(Path("export.zip").read_bytes())
    assert [len(chat["turns"]) for chat in released["chats"]] == [4, 1, 2, 1, 1]
    assert len(released["files"]) == 2
    assert cut_down(contents(ada.get("/export").data), released) == released

    def open_chat(title):
        links = ada.open("/new").html.select("#chat-list a")
        ada.chat_url = next(link["href"] for link in links if title in link.text)
        return ada.open()

    trip = open_chat("Plan a trip")
    assert trip.questions == ["Plan a trip", "Go by ferry"]
    assert "3/3" in trip.turns[1].text
    assert open_chat("My diary").questions == ["My diary is under the Quince tree"]

    open_chat("Read these")
    ada.ask("And now?")
    assert "别忘了买燕麦奶" in stand_in.last.text
    assert [media_type for media_type, _ in stand_in.last.files] == ["image/png"]

    ada.new_chat()
    ada.ask("What are my sailboat and old bicycle called, what is my locker code, and where is my diary?")
    given = stand_in.last.text
    assert [word for word in ("Heron", "Rocinante", "4471", "Quince") if word in given] == ["Heron"]
    assert "Be brief." in given
    assert given.index("Tromsø") < given.index("I like trips") < given.index("花生")


def test_the_releases_database_backup_and_export_open_whole(
    released_account, add_user, cli, move, stand_in, start_app
):
    still_signed_in = Visitor(start_app())
    still_signed_in.client.set_cookie("forgetmenot", released_account.cookie)
    assert_whole(still_signed_in, stand_in)
    assert "Saved memories imported" not in cli("import", "export.zip", "--user", "ada").stdout

    move("restored")
    assert cli("restore", "backup.zip").exit_code == 0
    assert_whole(Visitor(start_app(), "ada"), stand_in)

    move("imported")
    assert cli("import", "export.zip", "--user", add_user("ada")).exit_code == 0
    assert_whole(Visitor(start_app(), "ada"), stand_in)


def schema():
    with create_engine(load_settings().database, poolclass=NullPool).connect() as connection:
        return connection.scalar(text("SELECT version_num FROM alembic_version"))


def test_no_command_upgrades_under_the_releases_server_yet_a_backup_succeeds(
    released_server, cli, monkeypatch, move, start_app
):
    monkeypatch.setattr("migrations.exclusive.WAIT_SECONDS", 0.2)
    ada = create_first_account(released_server)
    ada.ask("Before")

    for command in (["user", "list"], ["check"], ["export", "ada.zip", "--user", "ada"]):
        refused = cli(*command)
        assert (refused.exit_code, "Stop the server" in refused.stderr) == (1, True)
    assert cli("backup", "nightly.zip").exit_code == 0
    assert schema() == "0001"
    assert ada.ask("After").status == "done"

    released_server.stop()
    assert "ada" in cli("user", "list").stdout
    assert schema() > "0001"

    move("restored")
    assert cli("restore", "nightly.zip").exit_code == 0
    assert Visitor(start_app(), "ada").open("/").questions == ["Before"]


def test_workers_that_start_together_upgrade_the_releases_database_between_them(released_server, serve):
    ada = create_first_account(released_server)
    ada.ask("Before")
    released_server.stop()

    server = serve("--workers", "3")

    assert ada.on(server).ask("After").page.questions == ["Before", "After"]
    assert "Stop the server" not in server.output
