"""Fetching pages and reading their text, from servers on loopback."""

import gzip
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import repeat
from threading import Event

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from flask import Flask

from config import load_settings
from documents import converting
from providers.base import Cancellation
from tests import office
from tests.servers import HOST
from web import download, pages, public_transport
from web.errors import NotAllowed, NoText, TooSlow, Unreachable, WebError

PROSE = "".join(
    f"<p>Paragraph {n} tells at some length how the small blue flower got its name.</p>" for n in "1234"
)
RATES = "今天美元兑人民币的汇率是七点一二，比昨天略有上升。"


@pytest.fixture
def read(environment, website):
    app = Flask(__name__)
    app.config["SETTINGS"] = load_settings(web_allow=f"wiki.test:81, {website.host}")

    def read(url, cancellation=None):
        with app.app_context():
            return pages.read(url, 1, cancellation or Cancellation())

    return read


@pytest.fixture
def loopback_is_public(monkeypatch):
    """Lets our own servers play the internet. Every other address is then private."""
    monkeypatch.setattr(public_transport, "is_public", lambda address: address == HOST)


def test_an_article_comes_without_its_menus_and_with_whole_links(read, website):
    html = f"""<html><title>Flowers &amp; names</title><body><nav><a href="/">Home</a></nav>
        <article>{PROSE}<p>There is <a href="more?a=1&amp;b=2">more to read</a> about it.</p></article>
        <script>track()</script></body></html>"""

    page = read(website.serve("/d/page", html, "text/html"))

    assert page.title == "Flowers & names"
    assert page.main.startswith("Paragraph 1 tells")
    assert f"[more to read]({website.url}/d/more?a=1&b=2)" in page.main
    assert "Home" not in page.main
    assert page.whole.startswith(f"[Home]({website.url}/)")
    assert "track" not in page.whole


def test_a_short_chinese_page_keeps_its_table_and_is_read_in_the_encoding_that_it_names(read, website):
    html = "<meta charset=gb2312><title>镕基</title><table><tr><th>货币<th>买入<tr><td>美元<td>712.3</table>"

    page = read(website.serve("/", html.encode("gbk"), "text/html"))

    assert (page.title, page.main) == ("镕基", "| 货币 | 买入 |\n| --- | --- |\n| 美元 | 712.3 |")


@pytest.mark.parametrize(
    ("text", "encoding", "content_type"),
    [
        (RATES, "gbk", "text/plain"),
        ("今天的匯率", "big5", "text/plain; charset=big5"),
        ('{"汇率": "<b>7.12</b>"}', "utf-8", "application/json"),
        ("a stray \0 in a log", "ascii", "text/plain"),
        ("plain words", "utf-16", "application/octet-stream"),
    ],
)
def test_text_and_json_come_as_they_are(read, website, text, encoding, content_type):
    page = read(
        website.serve("/f", gzip.compress(text.encode(encoding)), content_type, Content_Encoding="gzip")
    )

    assert (page.main, page.is_cut) == (text, False)


def test_a_pdf_is_read_whatever_it_is_served_as(read, website):
    page = read(website.serve("/租约.pdf", office.pdf("The deposit is 1840"), "application/octet-stream"))

    assert (page.title, page.main) == ("租约.pdf", "[page 1]\nThe deposit is 1840")


@pytest.mark.parametrize(
    ("served", "kind", "words"),
    [
        ({"status": 404}, WebError, "404 Not Found"),
        ({"body": " "}, NoText, "no text"),
        ({"body": b"\x89PNG", "content_type": "image/png"}, WebError, "picture"),
        ({"body": bytes(range(256)), "content_type": "application/x-thing"}, WebError, "neither a page"),
        ({"body": lambda: repeat(b"%PDF-" * 100_000), "content_type": "application/pdf"}, WebError, "20 MB"),
        ({"body": "x", "Content_Encoding": "gzip, gzip"}, WebError, "several times"),
        ({"body": "not gzip", "Content_Encoding": "gzip"}, WebError, "stopped coming"),
        ({"body": lambda: repeat(b"x" * 1000), "status": 302, "Location": "/"}, WebError, "too many times"),
        ({"status": 302, "Location": "file:///notes.txt"}, NotAllowed, "not an ordinary"),
        ({"status": 302, "Location": "http://127.0.0.1:port"}, WebError, "302 Found"),
    ],
)
def test_what_cannot_be_read_is_explained(read, website, served, kind, words):
    with pytest.raises(kind, match=words):
        read(website.serve("/", **served))


@pytest.mark.parametrize("packed", [False, True], ids=["endless", "bomb"])
def test_a_page_without_end_is_cut(read, website, packed):
    body = gzip.compress(b"x" * 1_000_000) if packed else b"x" * 100_000
    url = website.serve("/", lambda: repeat(body), Content_Encoding="gzip" if packed else "identity")

    page = read(url)

    assert (len(page.main), page.is_cut) == (pages.TEXT_BYTES, True)


def test_a_dripping_page_ends_at_the_deadline(read, website, monkeypatch):
    monkeypatch.setattr(download, "SECONDS", 0.2)

    def drip():
        while not website.closed.wait(0.01):
            yield " "

    with pytest.raises(TooSlow):
        read(website.serve("/", drip))


def test_a_page_that_breaks_off_is_cut(read, website):
    page = read(website.serve("/", "the beginning", Content_Length="1000"))

    assert (page.main, page.is_cut) == ("the beginning", True)


def test_cancelling_ends_a_download_that_is_waiting(read, website, monkeypatch):
    monkeypatch.setattr(download, "SECONDS", 300)
    begun, cancellation = Event(), Cancellation()

    def silence():
        begun.set()
        website.closed.wait()
        yield ""

    reading = ThreadPoolExecutor().submit(read, website.serve("/", silence), cancellation)
    assert begun.wait(30)
    cancellation.set()

    assert isinstance(reading.exception(30), TooSlow)


def test_cancelling_ends_the_program_that_reads_a_page(tmp_path):
    (program := tmp_path / "slow.py").write_text("import signal; signal.pause()")
    cancellation = Cancellation()
    running = ThreadPoolExecutor().submit(
        converting.run, program, limits=pages.HTML_LIMITS, cancellation=cancellation
    )

    cancellation.set()

    assert running.result(30)[0] < 0


@pytest.mark.parametrize(
    "host", [HOST, "localhost", "inside.test", "2130706433", "127.1", "[::ffff:127.0.0.1]"]
)
def test_a_private_address_is_refused_directly_and_after_a_redirect(read, website, start_site, dns, host):
    dns["inside.test"], private = [HOST], start_site()
    url = f"http://{host}:{private.server_port}/"

    for first in (url, website.serve("/away", status=302, Location=url)):
        with pytest.raises(NotAllowed, match=f":{private.server_port} to FORGETMENOT_WEB_ALLOW"):
            read(first)

    assert private.visits == []


def test_a_name_with_one_private_address_among_others_is_refused(read, start_site, dns, loopback_is_public):
    dns["mixed.test"], site = [HOST, "::1"], start_site()

    with pytest.raises(NotAllowed):
        read(f"http://mixed.test:{site.server_port}/")


def test_the_connection_goes_to_the_address_that_was_checked(read, website, start_site, dns, monkeypatch):
    dns["shifty.test"], site = [HOST], start_site()
    site.serve("/", "the first answer")
    # Once it has been checked, the name can no longer be looked up.
    monkeypatch.setattr(public_transport, "is_public", lambda _: dns.pop("shifty.test"))

    page = read(website.serve("/", status=302, Location=f"http://shifty.test:{site.server_port}/"))

    assert (page.main, page.redirected_to) == ("the first answer", "shifty.test")
    assert site.visits[0].headers["Host"] == f"shifty.test:{site.server_port}"


def test_a_certificate_is_checked_against_the_name(read, start_site, dns, loopback_is_public, certified):
    site = start_site(tls=certified("secure.test"))
    site.serve("/", "over TLS")
    dns["secure.test"] = dns["other.test"] = [HOST]
    site.serve("/away", status=302, Location=f"https://other.test:{site.server_port}/")

    assert read(f"https://secure.test:{site.server_port}/").main == "over TLS"
    with pytest.raises(Unreachable, match="certificate"):
        read(f"https://secure.test:{site.server_port}/away")


def test_a_proxy_gets_a_name_only_where_a_certificate_vouches_for_it(
    read, website, start_site, dns, loopback_is_public, monkeypatch
):
    proxy = start_site()
    proxy.serve("/page", "by proxy")
    monkeypatch.setenv("ALL_PROXY", proxy.url)
    dns |= {"plain.test": [HOST], "inside.test": ["::1"], "placeholder.test": ["198.18.0.7"]}
    port = proxy.server_port

    assert read(f"http://plain.test:{port}/page").main == "by proxy"
    assert read(website.serve("/", "listed, so direct")).main == "listed, so direct"
    for host, kind in [
        ("blocked.test", Unreachable),
        ("placeholder.test", Unreachable),
        ("inside.test", NotAllowed),
    ]:
        with pytest.raises(kind):
            read(f"https://{host}:{port}/")

    assert proxy.targets == [f"http://{HOST}:{port}/page", f"blocked.test:{port}", f"placeholder.test:{port}"]


@pytest.fixture
def certified(tmp_path, monkeypatch):
    """Makes a server's TLS context for a name, with a certificate that the app trusts."""

    def certified(host):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem, file = serialization.Encoding.PEM, tmp_path / "certificate.pem"
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        file.write_bytes(certificate.public_bytes(pem) + private)
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(file)
        return context

    return certified
