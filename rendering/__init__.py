"""Turns an answer's Markdown into HTML that is safe to put in a page, whole or as it streams."""

from markupsafe import Markup

from rendering.blocks import to_html
from rendering.cache import remembered
from rendering.shield import clean
from rendering.stream import Frame, Stream

__all__ = ["Frame", "Stream", "render"]


@remembered(megabytes=8)
def render(text: str, /) -> Markup:
    """The HTML of a whole answer, the same in every language. No text makes it fail."""
    return to_html(clean(text).rstrip())
