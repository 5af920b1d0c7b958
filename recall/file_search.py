"""Search within attachments. They can be very long, so only the likeliest passages are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from documents.texts import PageOrSheet
from recall import snippets
from recall.indexed_turns import IndexedFile, IndexedTurn
from recall.search_query import MatchQuality, SearchQuery
from recall.search_terms import FoldedText
from recall.snippets import Snippet

#: For each turn.
MOST_PASSAGES_READ, MOST_LISTED = 40, 5
#: The words must be on one page, slide or sheet, and within so many characters of a passage's start.
REACH = 3000

#: An attachment's id, and where a passage starts in its text.
Passage = tuple[int, int]


@dataclass(frozen=True)
class FoundInFile:
    place: PageOrSheet | None
    match: MatchQuality
    name: Snippet
    text: Snippet


def search(query: SearchQuery, entry: IndexedTurn, best_first: Sequence[Passage]) -> list[FoundInFile]:
    """One match for each page, slide or sheet. Whole phrases come first."""
    found: list[FoundInFile] = []
    for document in entry.documents:
        if starts := [start for attachment_id, start in best_first if attachment_id == document.id]:
            found += _matches(query, document, starts)
    return sorted(found, key=lambda hit: hit.match != MatchQuality.PHRASE)[:MOST_LISTED]


def _matches(query: SearchQuery, document: IndexedFile, starts: list[int]) -> Iterator[FoundInFile]:
    content = document.read()
    listed: set[tuple[int, int]] = set()
    for start in starts:
        first, last = section = content.section_around(start)
        if section in listed or len(listed) == MOST_LISTED:
            continue
        around = content.text[max(first, start - REACH) : min(last, start + REACH)]
        if match := query.match(FoldedText(f"{document.name}\n{around}")):
            listed.add(section)
            # The passage itself is the best of what is around it.
            text = snippets.snippet(query, content.text[start:last][:REACH]) or snippets.snippet(
                query, around
            )
            place = content.place_at(start) if text else None
            yield FoundInFile(place, match, snippets.marked(query, document.name), text)
