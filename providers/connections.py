"""The HTTP client under both SDKs, whose requests can be hung up on from another thread.

A pool never says which connection it gave a request until the headers come, and a model may think for
minutes before that. So each request borrows a whole `Line`, which knows its one socket.
"""

import contextlib
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from typing import Any

import httpx2

from providers.base import Cancellation, Fault

# For one address, and for them all: where Google is blocked, each of its many addresses stays silent.
CONNECT_SECONDS, DIAL_SECONDS = 6, 15
IDLE_SECONDS = 60
IDLE_LINES = 64
# A proxy that is set in order to reach Google must not be asked for a server on this machine.
DIRECT = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))


class Line:
    """One connection, kept open between requests and remade when it has dropped."""

    def __init__(self, client: httpx2.Client) -> None:
        self.client = client
        self.is_cut = False
        self._is_dialling = False
        self._socket: socket.socket | None = None
        self._response: Future[httpx2.Response] = Future()

    def send(self, request: httpx2.Request, *, stream: bool) -> httpx2.Response:
        response = self._response = Future()
        if self.is_cut:
            raise httpx2.ReadError("Hung up")
        # Setting the timeout here keeps google-genai from also sending it to Google, as a deadline.
        request.extensions = {"timeout": self.client.timeout.as_dict(), "trace": self._follow}
        # Looking up a host and connecting cannot be interrupted, but a thread can be left behind.
        threading.Thread(target=self._send, args=(request, stream, response), daemon=True).start()
        try:
            with contextlib.suppress(TimeoutError):
                return response.result(DIAL_SECONDS)
            if self._is_dialling:
                self.cut()
                raise httpx2.ConnectTimeout("No address answered")
            return response.result()
        except CancelledError:
            raise httpx2.ReadError("Hung up") from None

    def cut(self) -> None:
        """Wake a blocked read or write, which merely closing the socket would not do."""
        self.is_cut = True
        if self._socket is not None:
            with contextlib.suppress(OSError):
                # A TLS socket's own method drops encryption first, under a thread that may be writing.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
        self._response.cancel()

    def clear(self) -> None:
        """Close the response, which drops the connection unless it was read to its end."""
        response, self._response = self._response, Future()
        if not response.cancel() and response.exception() is None:
            response.result().close()

    def _send(self, request: httpx2.Request, stream: bool, response: Future[httpx2.Response]) -> None:
        with contextlib.suppress(InvalidStateError):
            try:
                response.set_result(self.client.send(request, stream=stream))
            except Exception as error:
                response.set_exception(error)

    def _follow(self, event: str, details: dict[str, Any]) -> None:
        self._is_dialling = event.endswith("connect_tcp.started")
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
            if self.is_cut:
                self.cut()


class Switchboard(httpx2.Client):
    """Sends each request down the line that its thread has borrowed. There are as many as are needed."""

    def __init__(self, silence_seconds: float) -> None:
        self.tls = httpx2.create_ssl_context()
        super().__init__(verify=self.tls, trust_env=False)
        self.timeout = httpx2.Timeout(silence_seconds, connect=min(silence_seconds, CONNECT_SECONDS))
        self._idle: list[Line] = []
        self._borrowed = threading.local()

    @contextlib.contextmanager
    def line(self, cancellation: Cancellation) -> Iterator[None]:
        """Borrow a line for the request that this thread makes next."""
        line = self._borrowed.line = self._take_line()
        cancellation.interrupt = line.cut
        if cancellation.is_set():
            line.cut()
        try:
            yield
        finally:
            # In this order, a late hang-up can never cut the line's next request.
            cancellation.interrupt = None
            line.clear()
            if cancellation.is_set() or line.is_cut or self.is_closed or len(self._idle) >= IDLE_LINES:
                line.client.close()
            else:
                self._idle.append(line)

    def send(self, request: httpx2.Request, *, stream: bool = False, **_: Any) -> httpx2.Response:
        line: Line = self._borrowed.line
        return line.send(request, stream=stream)

    def close(self) -> None:
        super().close()
        idle, self._idle = self._idle, []
        for line in idle:
            line.client.close()

    def _take_line(self) -> Line:
        try:
            return self._idle.pop()
        except IndexError:
            limits = httpx2.Limits(keepalive_expiry=IDLE_SECONDS)
            return Line(httpx2.Client(verify=self.tls, timeout=self.timeout, limits=limits, mounts=DIRECT))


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
