"""Logs that can be shared: a request id on every line, and no URL or exception message on any.

URLs carry link tokens and search words, and an exception's message can quote anything.
"""

import logging
import re
import secrets
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterator

from flask import Flask, Response, g, has_app_context, request, request_finished, request_started

OURS = (
    "about_you",
    "api",
    "app",
    "accounts",
    "chat",
    "commands",
    "local",
    "memory",
    "providers",
    "recall",
    "replies",
    "transfer",
    "views",
)
# Their warnings quote what was sent and received.
SDKS = ("google_genai", "openai", "httpx2", "httpcore2", "mcp", "client", "asyncio")
# How Flask, gunicorn and Werkzeug begin the lines that go on to quote a request.
QUOTES_A_REQUEST = re.compile(r"Exception(?= on )|Error (handling|on) request|Invalid request")

log = logging.getLogger("app")


def init_app(app: Flask) -> None:
    root = logging.getLogger()
    if not any(isinstance(handler, Stderr) for handler in root.handlers):
        root.addHandler(Stderr())
    for name in OURS:
        logging.getLogger(name).setLevel(logging.INFO)
    for name in SDKS:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    logging.getLogger("werkzeug").addFilter(_is_no_access_line)
    request_started.connect(_begin, app)
    request_finished.connect(_end, app)


def catch_strays() -> None:
    """Bring in what a gunicorn worker would otherwise print by itself, messages and all."""
    gunicorn = logging.getLogger("gunicorn.error")
    gunicorn.handlers.clear()
    gunicorn.propagate = True
    threading.excepthook = lambda failure: log.error("A thread failed", exc_info=failure.exc_value)
    sys.unraisablehook = lambda failure: log.error("A clean-up failed", exc_info=failure.exc_value)
    warnings.showwarning = lambda _text, kind, file, line, *_: log.warning(
        "%s at %s:%s", kind.__name__, file, line
    )


def _begin(_app: Flask) -> None:
    g.request_id = secrets.token_hex(6)
    g.request_began = time.perf_counter()


def _end(_app: Flask, response: Response) -> None:
    response.headers["X-Request-ID"] = g.request_id
    milliseconds = (time.perf_counter() - g.request_began) * 1000
    rule = request.url_rule or "(no route)"
    log.info("%s %s %s %.0f ms", request.method, rule, response.status_code, milliseconds)


def _is_no_access_line(record: logging.LogRecord) -> bool:
    return " - - [" not in str(record.msg)


class Stderr(logging.Handler):
    """Writes to whatever `sys.stderr` is at the time."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")
        except OSError:
            # A full disk must not fail the request that is being logged.
            return

    def format(self, record: logging.LogRecord) -> str:
        when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        request_id = g.get("request_id", "-") if has_app_context() else "-"
        message = record.getMessage()
        if opening := QUOTES_A_REQUEST.match(message):
            message = opening[0]
        line = f"{when} {record.levelname} [{record.process}] {request_id} {record.name}: {message}"
        error = record.exc_info and record.exc_info[1]
        return "\n".join([line, *_traceback(error)]) if error else line


def _traceback(error: BaseException | None) -> Iterator[str]:
    """The frames, type and code of an error and of each cause behind it."""
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        yield "Caused by:" if seen else "Traceback (most recent call last):"
        yield from "".join(traceback.format_tb(error.__traceback__)).splitlines()
        yield f"{type(error).__module__}.{type(error).__qualname__} {_code(error)}".rstrip()
        seen.append(error)
        error = error.__cause__ or error.__context__


def _code(error: BaseException) -> str:
    """The system, MySQL and SQLite name their errors by codes, which quote nothing."""
    if error.args and isinstance(error.args[0], int):
        return str(error.args[0])
    return str(getattr(error, "sqlite_errorname", ""))
