"""HTTP requests that end on time, stay within a size, and can be cancelled from another thread."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Timer
from typing import NamedTuple

import httpx2

from background import off_loop
from providers.base import Cancellation
from providers.http_client import DIRECT, Connection
from providers.tls import tls_context
from web.errors import TooSlow, Unreachable, WebError

#: For a whole download, with its redirects.
SECONDS = 15.0
CONNECT_SECONDS = 5
SERVICE_BYTES = 2_000_000
HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Forget-me-not)",
    "Accept": "text/html,application/xhtml+xml,application/json,*/*;q=0.8",
    "Accept-Encoding": "gzip, deflate",
    "Accept-Language": "*",
}


class Body(NamedTuple):
    data: bytes
    #: Both mean that `data` is only the beginning.
    too_large: bool = False
    broke_off: bool = False


@contextmanager
def connection_for(client: httpx2.Client, cancellation: Cancellation) -> Iterator[Connection]:
    """Its requests are aborted after `SECONDS` in all. Network errors come out as `WebError`."""
    client.headers.update(HEADERS)
    client.timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
    connection = Connection(client)
    deadline = Timer(SECONDS, connection.abort)
    deadline.daemon = True
    deadline.start()
    cancellation.interrupt = connection.abort
    if cancellation.is_set():
        connection.abort()
    try:
        yield connection
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        if connection.is_aborted or isinstance(error, httpx2.TimeoutException):
            raise TooSlow("The server did not answer in time.") from error
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise Unreachable("The server's certificate is not valid.") from error
        raise Unreachable("The server could not be reached, or sent no proper answer.") from error
    finally:
        deadline.cancel()
        cancellation.interrupt = None
        connection.close_response()
        client.close()


def ask_service(
    url: str, headers: dict[str, str], json: object, *, cancellation: Cancellation
) -> tuple[int, bytes]:
    """The status and body from an address that an admin chose. No redirect is followed with a key."""
    client = httpx2.Client(verify=tls_context(), mounts=DIRECT)
    with connection_for(client, cancellation) as connection:
        request = client.build_request("POST" if json else "GET", url, headers=headers, json=json)
        response = connection.send(request, stream=True)
        body = read_body(connection, response, SERVICE_BYTES)
        if body.broke_off:
            raise httpx2.ReadError("The answer broke off")
    return response.status_code, body.data


def read_body(connection: Connection, response: httpx2.Response, most_bytes: int) -> Body:
    """As much as arrives in time, and at most `most_bytes` both before and after it is decompressed."""
    encoding = response.headers.get("Content-Encoding", "")
    if "," in encoding:
        # Each layer multiplies the work, even for a result of no size.
        raise WebError("The answer is compressed several times over, so it was not read.")
    raw = _collect(response.iter_raw(), most_bytes)
    packed = httpx2.Response(200, headers={"Content-Encoding": encoding}, stream=httpx2.ByteStream(raw.data))
    # An abort looks like the proper end of a body that has no stated length.
    broke_off = raw.broke_off or connection.is_aborted
    body = off_loop(_collect, packed.iter_bytes(), most_bytes)
    return Body(body.data, raw.too_large or body.too_large, broke_off or body.broke_off)


def _collect(chunks: Iterable[bytes], most_bytes: int) -> Body:
    data = bytearray()
    with suppress(httpx2.RequestError):
        for chunk in chunks:
            data += chunk
            if len(data) > most_bytes:
                return Body(bytes(data[:most_bytes]), too_large=True)
        return Body(bytes(data))
    return Body(bytes(data), broke_off=True)
