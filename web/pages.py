"""Fetches a page or a document, and reads its text in a child process."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx2

from background import off_loop
from config import ATTACHMENT_BYTES, current_settings
from documents import converting, texts
from providers.base import Cancellation
from web import addresses
from web.download import Body, connection_for, read_body
from web.errors import NotAllowed, NoText, TooSlow, WebError
from web.public_transport import PublicTransport

MOST_REDIRECTS = 8
#: Of HTML or text. A document is of no use in part, so it may be as large as an attachment.
TEXT_BYTES = 3_000_000
HTML_TYPES = {"text/html", "application/xhtml+xml"}
HTML_PROGRAM = texts.PROGRAM.with_name("read_html.py")
HTML_LIMITS = converting.ProcessLimits(cpu_seconds=10, memory_bytes=600_000_000)

_TOO_COMPLEX = "It is too large or too complex to read."
_DOCUMENT_PROBLEMS = {
    texts.DocumentProblem.SCANNED: "It is a scan, with pictures of text but no text.",
    texts.DocumentProblem.NO_TEXT: "The document has no text.",
    texts.DocumentProblem.LOCKED: "The document needs a password.",
    texts.DocumentProblem.DAMAGED: "The document is damaged.",
    texts.DocumentProblem.UNSUPPORTED: "It is neither a page nor a document that can be read.",
}


@dataclass(frozen=True)
class WebPage:
    title: str
    main: str
    #: With menus and the like.
    whole: str
    #: Only its beginning could be fetched.
    is_cut: bool
    #: The host, if a redirect led to another.
    redirected_to: str | None


class _Download(NamedTuple):
    url: httpx2.URL
    content_type: str
    body: Body


def read(url: str, user_id: int, cancellation: Cancellation) -> WebPage:
    """Raises `WebError`. Release the database connection first."""
    final, content_type, body = _download(url, cancellation)
    media_type, name = _media_type(content_type), final.path.rpartition("/")[2] or final.host
    address, is_cut = str(final), body.too_large or body.broke_off
    other_host = final.host if final.host != httpx2.URL(url).host else None
    if body.data.startswith(b"%PDF-") or media_type in texts.MEDIA_TYPES:
        text = _document_text(body, user_id, cancellation)
        return WebPage(name, text, text, is_cut, other_host)
    text = off_loop(_decoded, body.data, content_type, address)
    if "\0" in text and not _is_text(media_type):
        raise WebError(_DOCUMENT_PROBLEMS[texts.DocumentProblem.UNSUPPORTED])
    title, main, whole = "", text.strip(), text.strip()
    if media_type in HTML_TYPES or (not media_type and main.startswith("<")):
        title, main, whole = _html_text(text, address, user_id, cancellation)
    if not whole and body.broke_off:
        raise TooSlow("The page stopped coming before any of its text had arrived.")
    if not whole:
        raise NoText(_TOO_COMPLEX if is_cut else "The page has no text. It may need JavaScript or a sign-in.")
    return WebPage(title or name, main, whole, is_cut, other_host)


def _download(url: str, cancellation: Cancellation) -> _Download:
    allowed = (current_settings().web_allow or "").replace(",", " ").split()
    # Without the environment's proxies, which would go around the transport.
    client = httpx2.Client(transport=PublicTransport(allowed), trust_env=False)
    with connection_for(client, cancellation) as connection:
        request = client.build_request("GET", url)
        # The library's own following would read the body of each redirect, however long.
        for _ in range(MOST_REDIRECTS + 1):
            response = connection.send(request, stream=True)
            if not response.next_request:
                break
            request = response.next_request
            if not addresses.is_usable(str(request.url)):
                raise NotAllowed("It redirects to something that is not an ordinary web address.")
        else:
            raise WebError("It redirects too many times.")
        if not response.is_success:
            status = response.status_code
            raise WebError(
                f"The site answered {status} {httpx2.codes.get_reason_phrase(status)}".strip() + "."
            )
        content_type = response.headers.get("Content-Type", "")
        media_type = _media_type(content_type)
        if media_type.startswith(("image/", "audio/", "video/")):
            raise WebError("It is a picture, a sound or a video. Only pages and documents can be read.")
        body = read_body(connection, response, TEXT_BYTES if _is_text(media_type) else ATTACHMENT_BYTES)
    return _Download(request.url, content_type, body)


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _is_text(media_type: str) -> bool:
    return media_type.startswith("text/") or media_type.endswith(("json", "xml"))


def _decoded(data: bytes, content_type: str, url: str) -> str:
    from w3lib.encoding import html_to_unicode

    return html_to_unicode(content_type, data, url=url)[1]


def _html_text(html: str, url: str, user_id: int, cancellation: Cancellation) -> tuple[str, str, str]:
    with _file_to_read(html.encode(), user_id) as file:
        status, output = converting.run(
            HTML_PROGRAM, file, url, limits=HTML_LIMITS, cancellation=cancellation
        )
    if status:
        raise WebError(_TOO_COMPLEX)
    page = off_loop(json.loads, output)
    return page["title"], page["main"], page["whole"]


def _document_text(body: Body, user_id: int, cancellation: Cancellation) -> str:
    if body.too_large:
        raise WebError(f"The document is larger than {ATTACHMENT_BYTES >> 20} MB, so it was not read.")
    if body.broke_off:
        raise TooSlow("The document did not arrive whole in time. The user could download and attach it.")
    with _file_to_read(body.data, user_id) as file:
        if problem := texts.extract(file, cancellation):
            raise WebError(_DOCUMENT_PROBLEMS.get(texts.DocumentProblem(problem), _TOO_COMPLEX))
        return off_loop(lambda: texts.StoredFile(file, None).read().labelled())


@contextmanager
def _file_to_read(data: bytes, user_id: int) -> Iterator[Path]:
    with texts.reader_for(user_id), TemporaryDirectory(prefix="forgetmenot-") as folder:
        file = Path(folder, "page")
        off_loop(file.write_bytes, data)
        yield file
