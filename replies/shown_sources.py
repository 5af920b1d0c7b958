"""The search results and pages that an answer drew on, as the page lists them."""

from collections.abc import Iterable
from typing import NamedTuple

from parts import Part, sources_of
from web.addresses import ascii_host, is_usable


class ShownSource(NamedTuple):
    number: int
    url: str
    title: str
    host: str


def shown_sources(parts: Iterable[Part]) -> list[ShownSource]:
    """An imported answer may name anything as a source, and only web addresses are listed."""
    return [
        ShownSource(source.number, source.url, source.title, ascii_host(source.url))
        for source in sources_of(parts)
        if is_usable(source.url)
    ]
