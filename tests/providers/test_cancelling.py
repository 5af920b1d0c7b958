import ipaddress
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from providers.base import Cancellation, Fault
from tests.providers.asking import KINDS, Outcome, ask, request
from tests.servers import eventually
from tests.stand_in import StandIn

FOREVER = threading.Event()
# Well short of every timeout that could end the request in the hang-up's place.
SOON = 4


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=stand-in")
    now, day = datetime.now(UTC), timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    file = tmp_path_factory.mktemp("tls") / "stand-in.pem"
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    file.write_bytes(signed.public_bytes(Encoding.PEM) + secret)
    return file


@pytest.fixture
def secure(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with StandIn(tls=tls) as stand_in:
        yield stand_in


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as pool:
        yield pool


@pytest.mark.parametrize("before", [[], ["Half"]], ids=["before any header", "in mid-reply"])
@pytest.mark.parametrize("earlier", [0, 1], ids=["first request", "second request"])
@pytest.mark.parametrize("server", ["stand_in", "secure"])
def test_hanging_up_ends_a_silent_request(connect, kind, pool, request, server, earlier, before):
    service = request.getfixturevalue(server)
    provider, cancellation, outcome = connect(kind, service.url), Cancellation(), Outcome()
    for _ in range(earlier):
        ask(provider)
    service.will(*before, FOREVER)
    asking = pool.submit(ask, provider, cancellation=cancellation, outcome=outcome)
    eventually(lambda: len(service.requests) > earlier and outcome.text == "".join(before))

    cancellation.set()

    assert service.last.hung_up.wait(SOON)
    assert asking.result(SOON).error is None
    assert ask(provider).text == "Answer to: Hello"


@pytest.mark.slow
def test_hanging_up_works_under_gevent(secure, pytestconfig):
    scripts = [["Whole"], [FOREVER], ["Whole"], ["Half", FOREVER]] * len(KINDS)
    for script in scripts:
        secure.will(*script)
    command = [sys.executable, "-m", "gevent.monkey", "--module", "tests.providers.under_gevent", secure.url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}

    with subprocess.Popen(command, cwd=pytestconfig.rootpath, text=True, **pipes) as worker:
        for silent in range(1, len(scripts), 2):
            [received] = eventually(lambda silent=silent: secure.requests[silent : silent + 1], 60)
            assert not received.hung_up.is_set()
            print(file=worker.stdin, flush=True)
            assert received.hung_up.wait(SOON)

        assert worker.communicate(timeout=30)[0].split() == ["Whole", "None"] * 4


def test_hanging_up_does_not_wait_for_a_connection_to_be_made(connect, kind, pool):
    cancellation = Cancellation()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        asking = pool.submit(
            ask, connect(kind, f"https://127.0.0.1:{mute.getsockname()[1]}"), cancellation=cancellation
        )
        with mute.accept()[0] as connection:
            assert connection.recv(1)

            cancellation.set()

            assert asking.result(SOON).error is None


def test_hanging_up_first_sends_nothing(provider, stand_in):
    cancellation = Cancellation()
    cancellation.set()

    assert ask(provider, cancellation=cancellation) == Outcome()
    assert stand_in.requests == []


def test_a_late_hang_up_leaves_the_connections_next_request_alone(gemini, stand_in, pool):
    late, go_on = Cancellation(), threading.Event()
    ask(gemini, cancellation=late)
    stand_in.will(go_on, "Whole")
    asking = pool.submit(ask, gemini)
    eventually(lambda: len(stand_in.requests) == 2)

    late.set()
    go_on.set()

    assert asking.result(SOON).text == "Whole"
    assert stand_in.requests[0].port == stand_in.requests[1].port


def test_one_connection_serves_request_after_request(provider, stand_in):
    assert [ask(provider).fault for _ in range(3)] == [None] * 3
    assert len({request.port for request in stand_in.requests}) == 1


def test_an_answer_ends_though_its_server_never_ends_the_response(openai, stand_in, pool):
    ending = b'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'
    stand_in.will("Whole", ending, FOREVER)

    outcome = pool.submit(ask, openai).result(SOON)

    assert (outcome.text, outcome.fault) == ("Whole", None)
    assert ask(openai).fault is None


def test_leaving_a_reply_early_closes_its_connection(provider, stand_in):
    stand_in.will("Half", FOREVER)
    reply = provider.stream(request(), Cancellation())
    next(reply)

    reply.close()

    assert stand_in.last.hung_up.wait(SOON)


def test_an_untrusted_certificate_is_sent_nothing(connect, kind, secure, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")

    assert ask(connect(kind, secure.url)).fault == Fault.UNREACHABLE
    assert secure.requests == []
