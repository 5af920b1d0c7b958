import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest
from flask import request_finished
from sqlalchemy import text

from database import POOL_SIZE, db
from tests.remote import Remote, create_first_account, to_the_end, until
from tests.servers import Server, eventually, need

pytestmark = pytest.mark.slow


def until_held(stream):
    return next(turn for turn in stream if "This answer is not saved yet" in turn.activity)


def test_a_reply_is_saved_when_the_database_returns(own_mariadb, serve, stand_in, go_on):
    server = serve(DATABASE_URL=own_mariadb.new_database())
    ada = create_first_account(server)
    stand_in.will("one ", go_on, "two")
    stream = ada.tab().send("count")
    until(stream, "one")
    composer = ada.open().composer

    own_mariadb.kill()
    go_on.set()

    held = until_held(stream)
    assert (held.status, held.words) == ("streaming", ["one", "two"])
    refused = composer.submit(message="my long draft")
    assert refused.status_code == 503
    assert "my long draft" in refused.text

    own_mariadb.start()

    assert to_the_end(stream).status == "done"
    assert [(turn.status, turn.answer) for turn in ada.open().turns] == [("done", "one two")]


def test_a_worker_that_dies_while_the_database_is_away_comes_back_with_it(own_mariadb, serve):
    server = serve(DATABASE_URL=own_mariadb.new_database())
    own_mariadb.kill()

    os.kill(*server.worker_pids(), signal.SIGKILL)
    eventually(lambda: "Cannot use the database" in server.output)
    own_mariadb.start()

    assert Remote(server).get("/healthz").status_code == 200


@pytest.fixture
def on_a_small_disk(environment):
    """A server whose data folder is a tmpfs that only it has mounted, and a path to that folder."""
    data = Path(environment["FORGETMENOT_DATA_DIR"])
    data.mkdir()
    mounted = [need("unshare"), "-rm", "sh", "-c", 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"', data]
    if subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("unshare may not make a mount namespace here")
    server = Server(environment)
    server.command[:0] = mounted
    with server:
        yield server, Path(f"/proc/{server.process.pid}/root{data}")


def test_on_a_full_disk_the_user_is_told_and_nothing_is_lost(on_a_small_disk, stand_in, go_on):
    server, data = on_a_small_disk
    ada = create_first_account(server)
    stand_in.will("one ", go_on, "two " * 5000)
    stream = ada.tab().send("count")
    until(stream, "one")
    composer = ada.open().composer

    with contextlib.suppress(OSError):
        (data / "ballast").write_bytes(bytes(8 << 20))
    go_on.set()

    assert until_held(stream).status == "streaming"
    refused = composer.submit(message="my long draft")
    assert refused.status_code == 507
    assert "disk is full" in refused.text
    assert "my long draft" in refused.text

    (data / "ballast").unlink()

    assert to_the_end(stream).words == ["one"] + ["two"] * 5000
    assert composer.submit(message="my long draft").status_code == 303
    assert [turn.status for turn in ada.settled().turns] == ["done", "done"]


def test_on_a_full_disk_the_user_can_make_room_by_deleting(on_a_small_disk):
    server, data = on_a_small_disk
    ada = create_first_account(server)
    ada.ask("long " * 30_000)
    chat_url = ada.chat_url
    with contextlib.suppress(OSError):
        (data / "ballast").write_bytes(bytes(8 << 20))
    ada.new_chat()
    assert ada.send("long " * 30_000).status_code == 507

    assert ada.post(f"{chat_url}/delete").status_code == 303
    assert ada.open("/bin").form("Delete now").submit().status_code == 303

    assert ada.ask("long " * 30_000).status == "done"


@pytest.mark.parametrize("database_url", ["mariadb"], indirect=True)
def test_a_finished_page_is_sent_though_its_connection_has_died_since(app, ada, mariadb):
    def cut_the_connection(_app, **_):
        number = db.session.scalar(text("SELECT CONNECTION_ID()"))
        with mariadb.connect() as other:
            other.cursor().execute(f"KILL {number}")

    ada.ask("My boat is called Heron")

    with request_finished.connected_to(cut_the_connection, app):
        pages = [ada.get(ada.chat_url) for _ in range(POOL_SIZE + 1)]

    assert all(page.status_code == 200 and "Heron" in page.text for page in pages)
    assert ada.ask("Still there?").status == "done"
