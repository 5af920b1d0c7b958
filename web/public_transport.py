"""Sends requests to the public internet only."""

import socket
import time
from collections.abc import Collection
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx2

from providers.tls import tls_context
from web.addresses import is_public
from web.errors import PrivateAddress

#: Clash and similar proxies answer every DNS query from this range.
PROXY_PLACEHOLDERS = ip_network("198.18.0.0/15")
MOST_ADDRESSES = 4
READ_BYTES = 16_384
#: Not 0, which under gevent lets in neither sockets nor timers.
PAUSE_SECONDS = 0.001


class PublicTransport(httpx2.BaseTransport):
    """Resolves each request's host once, and connects to an address that it has checked.

    Asking for the name again would let a stranger's DNS answer the second time with a private address.
    """

    def __init__(self, allowed: Collection[str]) -> None:
        """`allowed` holds the `host:port` pairs that may be private."""
        self._allowed = {(url.host, url.port) for url in (httpx2.URL(f"//{entry}") for entry in allowed)}
        self._transport: httpx2.HTTPTransport | None = None

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        _pause_between_reads(request)
        if (url.host, _port(url)) in self._allowed:
            return self._send(request)
        proxy = _proxy_for(url)
        if proxy and url.scheme == "https":
            # Where a proxy is needed, DNS often lies. A private server has no certificate for a stranger's
            # name, so the proxy may look the name up itself.
            _check(url, [ip for ip in _resolve(url) if ip == url.host or not _is_placeholder(ip)])
            return self._send(request, proxy)
        if not (addresses := _resolve(url)):
            raise httpx2.ConnectError("no such host")
        _check(url, addresses)
        *earlier, last = addresses[:MOST_ADDRESSES]
        for address in earlier:
            try:
                return self._send(_addressed_to(address, request), proxy)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue
        return self._send(_addressed_to(last, request), proxy)

    def _send(self, request: httpx2.Request, proxy: str | None = None) -> httpx2.Response:
        # A pool would reuse one host's connection, and its certificate, for another at the same address.
        self.close()
        self._transport = httpx2.HTTPTransport(verify=tls_context(), proxy=proxy)
        return self._transport.handle_request(request)

    def close(self) -> None:
        if self._transport:
            self._transport.close()


def _pause_between_reads(request: httpx2.Request) -> None:
    """Under gevent, a server that always has more to say would keep the worker from everything else.

    That includes the deadline, and it can happen before any response, with endless `100 Continue`.
    """
    outer = request.extensions["trace"]

    def trace(event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            stream = details["return_value"]
            read = stream.read

            def read_after_a_pause(max_bytes: int, timeout: float | None = None) -> Any:
                time.sleep(PAUSE_SECONDS)
                return read(min(max_bytes, READ_BYTES), timeout)

            stream.read = read_after_a_pause
        outer(event, details)

    request.extensions["trace"] = trace


def _port(url: httpx2.URL) -> int:
    return url.port or {"http": 80, "https": 443}[url.scheme]


def _proxy_for(url: httpx2.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _resolve(url: httpx2.URL) -> list[str]:
    try:
        found = socket.getaddrinfo(url.raw_host.decode(), _port(url), type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def _is_placeholder(address: str) -> bool:
    return ip_address(address) in PROXY_PLACEHOLDERS


def _check(url: httpx2.URL, addresses: list[str]) -> None:
    if not all(map(is_public, addresses)):
        host = f"[{url.host}]" if ":" in url.host else url.host
        raise PrivateAddress(
            f"{host} is on a private network, so it was not read. "
            f"An admin can allow it by adding {host}:{_port(url)} to FORGETMENOT_WEB_ALLOW."
        )


def _addressed_to(address: str, request: httpx2.Request) -> httpx2.Request:
    """The `Host` header and the certificate's name stay those of the request."""
    return httpx2.Request(
        request.method,
        request.url.copy_with(host=address),
        headers=request.headers,
        extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
    )
