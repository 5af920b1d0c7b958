import socket
import ssl
from threading import Event

import httpx2
import pytest
from sqlalchemy import select

from commands import installation
from config import ATTACHMENT_BYTES
from database import db
from models import SignIn
from replies.watching import HEARTBEAT_SECONDS
from tests.remote import Remote, to_the_end, until
from tests.servers import HOST, Nginx
from tests.visitor import PASSWORD

FORGED = {"X-Forwarded-For": "203.0.113.9", "X-Forwarded-Proto": "https", "X-Forwarded-Ssl": "on"}


def sign_in_claiming(server, headers):
    """Whether the cookie is Secure, and the address that the app saw."""
    form = {"username": "ada", "password": PASSWORD}
    response = Remote(server).post("/login", data=form, headers=headers)
    cookie = next(line for line in response.headers.get_list("Set-Cookie") if line.startswith("forgetmenot="))
    with installation():
        return "; Secure" in cookie, db.session.scalar(select(SignIn.address).order_by(SignIn.id.desc()))


@pytest.mark.parametrize("site", [False, True], ids=["default settings", "our site"])
def test_behind_nginx_words_arrive_singly_and_silence_outlasts_its_timeout(
    serve, sign_in, stand_in, tmp_path, site
):
    timeout = HEARTBEAT_SECONDS + 2
    gates = {f"word{number}": Event() for number in range(10)}
    stand_in.will(*(step for word, gate in gates.items() for step in (f"{word} ", gate)), timeout + 1, "end")
    with Nginx(tmp_path / "nginx", serve(), site=site, read_timeout=timeout) as nginx:
        stream = sign_in(nginx).tab().send("count")

        # The model holds each word back until the one before has arrived.
        for word, gate in gates.items():
            assert until(stream, word).words[-1] == word
            gate.set()

        turn = to_the_end(stream)
        assert (turn.status, turn.words) == ("done", [*gates, "end"])


def test_proxy_headers_count_only_when_a_proxy_is_configured(serve, add_user, tmp_path):
    add_user("ada")
    assert sign_in_claiming(serve(), FORGED) == (False, HOST)

    behind = serve(FORGETMENOT_PROXIES=1)
    assert sign_in_claiming(behind, FORGED) == (True, "203.0.113.9")

    with Nginx(tmp_path / "nginx", behind, site=True) as nginx:
        assert sign_in_claiming(nginx, FORGED | {"X-Forwarded-Proto": "http"}) == (True, HOST)


def test_the_site_speaks_http2_redirects_to_https_and_serves_static_files_itself(serve, tmp_path):
    server = serve(FORGETMENOT_PROXIES=1)
    with Nginx(tmp_path / "nginx", server, site=True) as nginx:
        stylesheet = Remote(nginx).open("/login").html.select_one("link[rel=stylesheet]")["href"]
        server.kill()

        served = Remote(nginx).get(stylesheet)
        assert (served.status_code, served.headers["Content-Encoding"]) == (200, "gzip")
        assert "immutable" in served.headers["Cache-Control"]

        plain = httpx2.get(f"http://{HOST}:{nginx.plain_port}/new", trust_env=False)
        assert plain.headers["Location"] == f"https://{HOST}/new"

        context = ssl.create_default_context(cafile=nginx.certificate)
        context.set_alpn_protocols(["h2", "http/1.1"])
        with context.wrap_socket(socket.create_connection((HOST, nginx.port)), server_hostname=HOST) as tls:
            assert tls.selected_alpn_protocol() == "h2"


def test_the_site_lets_the_largest_attachments_through(serve, sign_in, stand_in, tmp_path):
    pdf = b"%PDF-1.7\n".ljust(ATTACHMENT_BYTES)
    with Nginx(tmp_path / "nginx", serve(FORGETMENOT_PROXIES=1), site=True) as nginx:
        ada = sign_in(nginx)
        ada.new_chat()
        files = [("files", (name, pdf)) for name in ("a.pdf", "b.pdf")]

        sent = ada.post(f"{ada.chat_url}/turns", data={"message": "compare", "new": 1}, files=files)

        assert sent.status_code == 303
        assert ada.settled(30).turns[0].status == "done"
        assert [len(content) for _, content in stand_in.last.files] == [ATTACHMENT_BYTES] * 2
