"""Turns an answer's Markdown into HTML that is safe to put in a page, whole or as it streams."""

import time

from markupsafe import Markup

from rendering import offload
from rendering.blocks import answer_to_html
from rendering.cache import cached_html
from rendering.offload import is_long
from rendering.placeholders import clean
from rendering.shared_streams import StreamReader
from rendering.stream import Frame, Stream

__all__ = ["Frame", "Stream", "StreamReader", "is_long", "render"]

SLOW_SECONDS = 0.02


def render(text: str, /) -> Markup:
    """The HTML of a whole answer, the same in every language. No text makes it fail."""
    if not is_long(text):
        return _render_short(text)
    try:
        result = _render_long(text)
    except offload.RenderingFailed:
        return offload.as_plain_text(clean(text))
    offload.wait_to_send(text)
    return Markup(offload.unpack(result)[0])


@cached_html(megabytes=8)
def _render_short(text: str, /) -> Markup:
    started = time.thread_time()
    html = answer_to_html(text)
    if time.thread_time() - started > SLOW_SECONDS:
        # A page holds twenty answers, and under gevent nothing else runs unless this one sleeps.
        time.sleep(SLOW_SECONDS)
    return html


@cached_html(megabytes=16)
def _render_long(text: str, /) -> bytes:
    return offload.run("whole", text)
