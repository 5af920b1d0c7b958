"""Links an answer's `[1]` to its source. It works on rendered HTML, which is cached by the text alone."""

import re
from collections.abc import Mapping

from markupsafe import Markup, escape

from rendering.links import link

# All text is escaped, so every `<` starts one of our own tags.
_CITATION_OR_MARKUP = re.compile(
    r"<(a|code|math)\b.*?</\1>|<[^>]*+>|(?P<citation>[\[【]\d{1,4}(?>[,，、] ?\d{1,4})*+[\]】])",
    re.DOTALL | re.ASCII,
)
_NUMBER = re.compile(r"\d+")


def with_citations(html: Markup, urls: Mapping[int, str]) -> Markup:
    """`urls` are by the sources' numbers. Any other number stays text, as do code, maths and links."""

    def linked(found: re.Match[str]) -> str:
        if not (citation := found["citation"]):
            return found[0]
        if citation[1:-1].isdigit():
            return to_source(citation[1:-1], citation)
        return _NUMBER.sub(lambda number: to_source(number[0], number[0]), citation)

    def to_source(number: str, label: str) -> str:
        return link(escape(urls.get(int(number), "")), label)

    return Markup(_CITATION_OR_MARKUP.sub(linked, html)) if urls else html
