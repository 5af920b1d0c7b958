import re
import socket
import sqlite3

from tests.remote import Remote
from tests.servers import HOST, Nginx, eventually
from tests.stand_in import Fail
from tests.visitor import PASSWORD


def test_no_log_keeps_chat_text_a_password_a_token_or_a_key(
    serve, sign_in, stand_in, environment, cli, tmp_path
):
    server = serve(FORGETMENOT_PROXIES=1)
    invitation = re.search(r"/invite/(\w+)", cli("user", "invite").output)
    with Nginx(tmp_path / "nginx", server, site=True) as nginx:
        ada = sign_in(nginx)
        stand_in.will("marmalade indeed")
        stand_in.will(Fail("bad_key"))
        stand_in.will(b'data: {"candidates": "marmalade\n\n')
        for _ in range(3):
            ada.ask("I like marmalade")
        ada.get("/search?q=marmalade", headers={"Referer": f"{nginx.url}/search?q=marmalade"})
        ada.get("/marmalade")
        Remote(nginx).post("/login", data={"username": PASSWORD, "password": "marmalade"})
        assert Remote(nginx).get(invitation[0]).status_code == 200
        with socket.create_connection((HOST, server.port)) as connection:
            connection.sendall(b"GET /search?q=marmalade\r\n\r\n")
            assert b" 400 " in connection.recv(100)
        server.kill()
        assert ada.get("/search?q=marmalade").status_code == 502
        nginx.stop()

    logs = server.output + "".join(log.read_text() for log in nginx.folder.glob("*.log"))
    assert "GET /invite/<token> 200" in logs
    assert "GET 502" in logs
    cookie = ada.client.cookies["forgetmenot"]
    for secret in ("marmalade", PASSWORD, invitation[1], cookie, environment["GEMINI_API_KEY"]):
        assert secret not in logs


def test_a_request_and_its_reply_are_logged_under_the_id_in_the_response(serve, sign_in):
    server = serve()

    request_id = sign_in(server).send("hello").headers["X-Request-ID"]

    eventually(lambda: re.search(rf"{request_id} .* outcome=done .*first_word=\d+ms", server.output))
    assert re.search(rf"{request_id} app: POST /c/\S*chat_id>/turns 303 \d+ ms", server.output)


def test_a_traceback_names_places_and_types_but_quotes_no_message(app, capsys):
    word = "marmalade"

    def fail(token):
        try:
            sqlite3.connect(":memory:").execute(f"SELECT {word}")
        except sqlite3.Error as error:
            raise ValueError(word) from error

    app.view_functions["account_links.invitation"] = fail
    fail.is_public = True

    response = app.test_client().get(f"/invite/{word}")

    log = capsys.readouterr().err
    assert response.status_code == 500
    assert f"{response.headers['X-Request-ID']} app: Exception\n" in log
    assert "in fail" in log
    assert "ValueError\nCaused by:" in log
    assert "sqlite3.OperationalError SQLITE_ERROR" in log
    assert word not in log
