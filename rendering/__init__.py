"""Turns an answer's Markdown into HTML that is safe to put in a page, whole or as it streams."""

from markupsafe import Markup

from rendering.blocks import to_html
from rendering.cache import cached_html
from rendering.placeholders import clean
from rendering.stream import Frame, Stream

__all__ = ["Frame", "Stream", "render"]


@cached_html(megabytes=8)
def render(text: str, /) -> Markup:
    """The HTML of a whole answer, the same in every language. No text makes it fail."""
    return to_html(clean(text).rstrip())
