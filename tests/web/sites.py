"""Web sites and search services on loopback."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.servers import HOST


class Visit(NamedTuple):
    #: As the request line has it, which for a proxy is a whole address.
    target: str
    headers: dict
    #: From the query, or from a JSON body.
    fields: dict


class Site(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__((HOST, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"{HOST}:{self.server_port}"
        self.url = f"http://{self.host}"
        self.visits, self.pages, self.closed = [], {}, Event()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, path, body="", content_type="text/plain; charset=utf-8", status=200, **headers):
        """`body` is text, bytes, JSON, or a function that yields bytes. Returns the page's address."""
        if isinstance(body, dict):
            body, content_type = json.dumps(body), "application/json"
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = status, headers | {"Content-Type": content_type}, body
        return self.url + path

    @property
    def targets(self):
        return [visit.target for visit in self.visits]

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, length = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        fields = json.loads(self.rfile.read(length)) if length else dict(parse_qsl(address.query))
        self.server.visits.append(Visit(self.path, dict(self.headers), fields))
        status, headers, body = self.server.pages.get(unquote(address.path), (404, {}, ""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            for chunk in body() if callable(body) else [body]:
                self.wfile.write(chunk.encode() if isinstance(chunk, str) else chunk)

    do_POST = do_CONNECT = do_GET

    def log_message(self, *_):
        pass


def searxng_answer(*results, **more):
    """Each result is an address and a title."""
    found = [
        {"url": url, "title": title, "content": f"About {title}", "engines": ["bing"], "publishedDate": None}
        for url, title in results
    ]
    return {"query": "q", "results": found, "answers": [], "infoboxes": [], "unresponsive_engines": []} | more
