"""The text that a search result shows, with its matches marked."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate

from recall import passages
from recall.normalising import fold_keeping_case, has_ignored
from recall.search_query import SearchQuery
from recall.search_terms import FoldedText, Span

BEFORE, AFTER = 50, 170  # Bytes of a snippet around its first match.

# Rendering each candidate would be exact, but far slower. Each branch has one group: the text to keep.
_INLINE_MARKUP = re.compile(
    r"(```(?s:.*?)(?:```|\Z))"
    r"|`([^`\n]{1,300})`"
    r"|\*\*(?!(?<=[0-9A-Za-z)]..)[0-9(-])(\S.{0,300}?)(?<=\S)\*\*"
    r"|\*(?<![0-9A-Za-z*].)([^\s*][^*\n]{0,300})(?<=\S)\*(?![0-9A-Za-z])"
    r"|~~(\S.{0,300}?)~~"
    r"|\[([^\[\]\n]{1,300})\]\(https?:[^\s)]{0,2000}\)"
)

#: Text in pieces, each with whether it is a match.
Snippet = list[tuple[str, bool]]
Finder = Callable[[FoldedText], Iterator[Span]]


def without_markup(markdown: str) -> str:
    """An answer much as it reads on the page: without the marks of emphasis, inline code and links."""

    def kept(match: re.Match[str]) -> str:
        fenced, code, *inner = match.groups()
        return fenced or code or without_markup("".join(filter(None, inner)))

    return _INLINE_MARKUP.sub(kept, markdown)


def marked(query: SearchQuery, text: str) -> Snippet:
    pieces: Snippet = []
    done = 0
    for start, end in _spans_as_written(query.spans, text, FoldedText(text)):
        pieces += [(text[done:start], False), (text[start:end], True)]
        done = end
    return [*pieces, (text[done:], False)]


def snippet(query: SearchQuery, text: str) -> Snippet:
    """The text around the whole phrase, or else around the first match, or nothing."""
    found = _best_match(query, text)
    if found is None:
        return []
    start, end = found
    lead = passages.clip(text[max(start - BEFORE, 0) : start][::-1], BEFORE)[::-1]
    tail = passages.clip(text[end : end + AFTER], AFTER)
    cut_before, cut_after = len(lead) < start, end + len(tail) < len(text)
    if cut_before:
        lead = re.sub(r"^[a-zA-Z]+(?![a-zA-Z]*$)", "", lead)
    return [
        ("…" * cut_before, False),
        *marked(query, lead + text[start:end] + tail),
        ("…" * cut_after, False),
    ]


def _best_match(query: SearchQuery, text: str) -> Span | None:
    """Goes a passage at a time, because tracing positions back through folding is slow."""
    first = None
    for start, end in passages.spans(text):
        window = text[start : end + AFTER]
        folded = FoldedText(window)
        if spans := _spans_as_written(query.phrase_spans, window, folded):
            return start + spans[0][0], start + spans[0][1]
        if first is None and (spans := _spans_as_written(query.spans, window, folded)):
            first = start + spans[0][0], start + spans[0][1]
    return first


def _spans_as_written(find: Finder, text: str, folded: FoldedText) -> list[Span]:
    """The matches in order and merged, as positions in the text, which folding may lengthen or shorten."""
    spans = sorted(find(folded))
    if spans and (len(folded.lower) != len(text) or has_ignored(text)):
        ends = list(accumulate(map(_folded_length, text)))
        spans = [
            (bisect_right(ends, start), max(bisect_left(ends, end) + 1, bisect_right(ends, end)))
            for start, end in spans
        ]
    merged: list[Span] = []
    for start, end in spans:
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


@lru_cache(maxsize=10_000)
def _folded_length(character: str) -> int:
    return len(fold_keeping_case(character))
