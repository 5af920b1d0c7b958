"""The HTTP client under both SDKs, whose requests can be cancelled from another thread.

A pool never says which connection it gave a request until the headers come, and a model may think for
minutes before that. So each request borrows a whole `Connection`, which knows its one socket.
"""

import contextlib
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from typing import Any

import httpx2

from providers.base import Cancellation, Fault
from providers.request_body import InlineFiles
from providers.tls import tls_context

# For one address, and for them all: where Google is blocked, each of its many addresses stays silent.
CONNECT_SECONDS, ALL_ADDRESSES_SECONDS = 6, 15
IDLE_SECONDS = 60
IDLE_CONNECTIONS = 64
#: What ends an answer in OpenAI's format, and how long a server then has to end its response.
LAST_EVENT, END_SECONDS = (b"data: [DONE]\n\n", b"data: [DONE]\r\n\r\n"), 0.1
# A proxy that is set in order to reach Google must not be asked for a server on this machine.
DIRECT = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))


class ReadToItsEnd(httpx2.SyncByteStream):
    """OpenAI's SDK stops at `[DONE]`, just short of the body's end. That would cost every request a new
    connection and a TLS handshake.
    """

    def __init__(self, body: httpx2.SyncByteStream, abort: Callable[[], None]) -> None:
        self._body, self._abort = body, abort

    def __iter__(self) -> Iterator[bytes]:
        chunks = iter(self._body)
        for chunk in chunks:
            if chunk.endswith(LAST_EVENT):
                self._discard(chunks)
            yield chunk

    def close(self) -> None:
        self._body.close()

    def _discard(self, chunks: Iterator[bytes]) -> None:
        patience = threading.Timer(END_SECONDS, self._abort)
        patience.start()
        with contextlib.suppress(httpx2.TransportError):
            deque(chunks, maxlen=0)
        patience.cancel()


class Connection:
    """One connection, kept open between requests and remade when it has dropped."""

    def __init__(self, client: httpx2.Client) -> None:
        self.client = client
        self.is_aborted = False
        self._is_connecting = False
        self._socket: socket.socket | None = None
        self._response: Future[httpx2.Response] = Future()

    def send(self, request: httpx2.Request, *, stream: bool) -> httpx2.Response:
        # An SDK may send several requests for one answer.
        self.close_response()
        response = self._response
        if self.is_aborted:
            raise httpx2.ReadError("Cancelled")
        # Setting the timeout here keeps google-genai from also sending it to Google, as a deadline.
        request.extensions = {"timeout": self.client.timeout.as_dict(), "trace": self._trace}
        # Looking up a host and connecting cannot be interrupted, but a thread can be left behind.
        threading.Thread(target=self._send, args=(request, stream, response), daemon=True).start()
        try:
            with contextlib.suppress(TimeoutError):
                return response.result(ALL_ADDRESSES_SECONDS)
            if self._is_connecting:
                self.abort()
                raise httpx2.ConnectTimeout("No address answered")
            return response.result()
        except CancelledError:
            raise httpx2.ReadError("Cancelled") from None

    def abort(self) -> None:
        """Wake a blocked read or write, which merely closing the socket would not do."""
        self.is_aborted = True
        if self._socket is not None:
            with contextlib.suppress(OSError):
                # A TLS socket's own method drops encryption first, under a thread that may be writing.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
        self._response.cancel()

    def close_response(self) -> None:
        """Close the response, which drops the connection unless it was read to its end."""
        response, self._response = self._response, Future()
        if not response.cancel() and response.exception() is None:
            response.result().close()

    def _send(self, request: httpx2.Request, stream: bool, response: Future[httpx2.Response]) -> None:
        with contextlib.suppress(InvalidStateError):
            try:
                received = self.client.send(request, stream=stream)
                if isinstance(received.stream, httpx2.SyncByteStream):
                    received.stream = ReadToItsEnd(received.stream, self.abort)
                response.set_result(received)
            except Exception as error:
                response.set_exception(error)

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        self._is_connecting = event.endswith("connect_tcp.started")
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
            if self.is_aborted:
                self.abort()


class CancellableClient(httpx2.Client):
    """Sends each request on the connection that its thread has borrowed. There are as many as are needed."""

    def __init__(self, silence_seconds: float) -> None:
        self.tls = tls_context()
        super().__init__(verify=self.tls, trust_env=False)
        self.timeout = httpx2.Timeout(silence_seconds, connect=min(silence_seconds, CONNECT_SECONDS))
        self._idle: list[Connection] = []
        self._borrowed = threading.local()

    @contextlib.contextmanager
    def borrow(self, cancellation: Cancellation) -> Iterator[InlineFiles]:
        """Borrow a connection for the requests that this thread makes next, which may carry files."""
        connection = self._borrowed.connection = self._take_connection()
        files = self._borrowed.files = InlineFiles()
        cancellation.interrupt = connection.abort
        if cancellation.is_set():
            connection.abort()
        try:
            yield files
        finally:
            # In this order, a late cancellation can never abort the connection's next request.
            cancellation.interrupt = None
            connection.close_response()
            is_spent = cancellation.is_set() or connection.is_aborted
            if is_spent or self.is_closed or len(self._idle) >= IDLE_CONNECTIONS:
                connection.client.close()
            else:
                self._idle.append(connection)

    def send(self, request: httpx2.Request, *, stream: bool = False, **_: Any) -> httpx2.Response:
        if self._borrowed.files:
            length, blocks = self._borrowed.files.fill(request.content)
            request.headers["Content-Length"] = str(length)
            request = httpx2.Request(request.method, request.url, headers=request.headers, content=blocks)
        connection: Connection = self._borrowed.connection
        return connection.send(request, stream=stream)

    def close(self) -> None:
        super().close()
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.client.close()

    def _take_connection(self) -> Connection:
        try:
            return self._idle.pop()
        except IndexError:
            limits = httpx2.Limits(keepalive_expiry=IDLE_SECONDS)
            return Connection(
                httpx2.Client(verify=self.tls, timeout=self.timeout, limits=limits, mounts=DIRECT)
            )


def network_fault(error: BaseException | None) -> Fault | None:
    """What went wrong on the way to the service, if that is what lies behind `error`."""
    match error:
        case None:
            return None
        case httpx2.ConnectError() | httpx2.ConnectTimeout() | httpx2.ProxyError():
            return Fault.UNREACHABLE
        case httpx2.TimeoutException():
            return Fault.TIMEOUT
        case httpx2.DecodingError():
            return Fault.GARBLED
        case httpx2.RequestError():
            return Fault.CUT
    return network_fault(error.__cause__)
