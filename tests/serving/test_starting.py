import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from sqlalchemy import text

from commands import installation
from database import db, writing
from tests.remote import Remote, create_first_account
from tests.servers import HOST, ROOT, Server, eventually, free_port

pytestmark = pytest.mark.slow

on_mariadb = pytest.mark.parametrize("database_url", ["mariadb"], indirect=True)


@pytest.fixture
def refusal(environment):
    """The one line with which `serve` refuses to start."""

    def refuse(*args, **variables):
        server = Server(environment | variables, "--workers", "2", *args)
        ended = subprocess.run(
            server.command, env=server.environment, capture_output=True, text=True, timeout=60
        )
        server.__exit__()
        assert ended.returncode != 0
        (line,) = (ended.stdout + ended.stderr).splitlines()
        return line

    return refuse


def test_the_setup_link_is_printed_once_and_only_while_no_account_exists(serve):
    server = serve("--workers", "2")
    create_first_account(server)

    server.kill()
    server.start()

    # The second worker may answer before the first has announced the server.
    eventually(lambda: server.output.count(f"running at {server.url}\n") == 2)
    assert server.output.count("/setup/") - server.output.count("/setup/<token>") == 1


@pytest.mark.parametrize("command", ["gunicorn wsgi:app --bind {}:{}", "flask --app app run -h {} -p {}"])
def test_the_usual_commands_hold_a_chat_in_a_checkout(environment, command):
    server = Server(environment)
    for file in ROOT.glob("[!.]*"):
        (server.folder / file.name).symlink_to(file)
    server.command = [sys.executable, "-m", *command.format(HOST, server.port).split()]

    with server:
        visitor = create_first_account(server)
        assert visitor.ask("hello").answer == "Answer to: hello"
        visitor.get("/search?q=marmalade")
        assert "marmalade" not in server.output


def test_files_in_the_working_folder_are_not_imported(environment):
    server = Server(environment)
    for name in ("app", "config", "flask", "gunicorn.conf", "wsgi"):
        (server.folder / f"{name}.py").write_text("raise SystemExit('a stranger')")

    with server:
        assert Remote(server).get("/healthz").status_code == 200


def test_a_wrong_setting_is_named(refusal):
    assert "FORGETMENOT_HISTORY_PAIRS" in refusal(FORGETMENOT_HISTORY_PAIRS="ten")


def test_an_unreachable_database_is_named_without_its_password(refusal):
    port = free_port()

    line = refusal(DATABASE_URL=f"mysql+pymysql://ada:hunter2@{HOST}:{port}/chats")

    assert f"{HOST}:{port}/chats" in line
    assert "hunter2" not in line


def test_a_busy_port_is_named(refusal):
    with socket.create_server((HOST, 0)) as other:
        port = other.getsockname()[1]

        assert f"port {port}: Address already in use" in refusal("--port", str(port))


@pytest.mark.both_databases
def test_a_database_from_a_newer_release_is_refused(refusal):
    with installation(), writing():
        db.session.execute(text("UPDATE alembic_version SET version_num = '9999'"))

    assert "newer release" in refusal()


@on_mariadb
def test_a_node_with_another_key_is_refused_until_the_key_is_rotated(start_app, refusal, cli, monkeypatch):
    start_app(SECRET_KEY="the old key")

    line = refusal(SECRET_KEY="the new key")

    assert "SECRET_KEY" in line
    assert "rotate-key" in line

    monkeypatch.setenv("SECRET_KEY", "the new key")
    assert cli("rotate-key").exit_code == 0

    start_app()
    assert "rotate-key" in refusal(SECRET_KEY="the old key")


@pytest.mark.both_databases
def test_nodes_and_workers_that_start_together_on_an_empty_database_all_come_up(environment):
    nodes = [Server(environment, "--workers", "2") for _ in range(2)]
    with ExitStack() as stack:
        for node in nodes:
            stack.push(node).launch()
        for node in nodes:
            node.wait_until_ready()

        ada = create_first_account(nodes[0])

        assert ada.on(nodes[1]).ask("hello").answer == "Answer to: hello"
        for node in nodes:
            assert len(node.worker_pids()) == 2
            assert not re.search("ERROR|WARNING", node.output)


def test_a_reload_with_a_wrong_setting_waits_for_it_to_be_corrected(serve):
    server = serve()
    (server.folder / ".env").write_text("FORGETMENOT_HISTORY_PAIRS=ten")

    server.signal(signal.SIGHUP)
    eventually(lambda: "FORGETMENOT_HISTORY_PAIRS" in server.output)
    (server.folder / ".env").unlink()

    assert Remote(server).get("/healthz").status_code == 200
