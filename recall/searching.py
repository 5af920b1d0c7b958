"""Search: the index names the turns that may match, and their text decides.

The index has no word positions. So the turns that may hold the whole phrase are read first, and those that
do are listed. Then come all the other matches.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

import numpy as np

from background import off_loop
from database import release_connection
from recall import file_search, indexed_turns, postings, snippets
from recall.file_search import FoundInFile, Passage
from recall.index import Index, among
from recall.indexed_turns import IndexedTurn, PassageKind
from recall.postings import Array
from recall.search_query import MatchQuality, SearchQuery
from recall.search_terms import FoldedText
from recall.snippets import Snippet

PAGE = 30
MOST_RANKED = 1000  # How many of the newest candidates are read for the whole phrase.
# The work for one page, when the index's candidates keep proving false.
MOST_CHECKED = MOST_RANKED + 40 * PAGE
MOST_BYTES_CHECKED = 50_000_000
MOST_SPELLINGS = 5

#: A chat's id and a turn's, which is 0 for the title.
EntryId = tuple[str, int]
#: The same, with the ways of matching, as `MatchQuality` flags, that have it listed at this position, and the
#: passages of its files that may match.
Candidate = tuple[str, int, int, list[Passage]]


@dataclass(frozen=True)
class FoundTurn:
    chat_id: str
    turn_id: int
    said_at: datetime
    on_branch: bool
    forgotten: bool
    match: MatchQuality
    question: Snippet
    answer: Snippet
    files: list[FoundInFile]

    @property
    def spellings(self) -> list[str]:
        """The matches as the turn wrote them, longest first, for its page to mark."""
        written = dict.fromkeys(piece[:100] for piece, matches in self.question + self.answer if matches)
        return sorted(written, key=len, reverse=True)[:MOST_SPELLINGS]


@dataclass(frozen=True)
class FoundChat:
    id: str
    title: Snippet
    turns: list[FoundTurn]


@dataclass(frozen=True)
class SearchResults:
    chats: list[FoundChat]
    #: What to skip for the next page, if there may be one.
    more: int | None


def candidates(index: Index, query: SearchQuery, skip: int) -> list[Candidate]:
    """Enough to check for one page. In each of the two rounds, titles come first, and then the newest."""
    if not index.segments or not query.terms:
        return []
    digests = index.column("digest")
    first_passages = np.flatnonzero(np.concatenate([[True], digests[1:] != digests[:-1]]))
    entry_of = np.arange(len(first_passages), dtype=np.int32).repeat(
        np.diff(first_passages, append=len(digests))
    )

    def entries_of(passages: Array) -> Array:
        chosen = np.zeros(len(first_passages), bool)
        chosen[entry_of[passages]] = True
        return chosen

    with_words = np.ones(len(first_passages), bool)
    with_phrase = np.ones(len(digests), bool)
    words_held = np.zeros(len(digests), np.int16)
    for term in query.terms:
        for clause in term.clauses():
            with_words &= entries_of(holders := _passages_with_any(index, clause))
            words_held[holders] += 1
            if not with_words.any():
                return []
        for key in term.exact_keys():
            with_key = np.zeros_like(with_phrase)
            with_key[_passages_with_any(index, [key])] = True
            with_phrase &= with_key

    found = first_passages[with_words]
    turns, chats = index.column("turn")[found].astype(np.int64), index.column("chat")[found]
    # Seconds, then ids to settle ties, in one number. Titles are moved ahead by 2**35 seconds.
    age = -((index.column("said")[found] + ((turns == 0) << 35)) << 24 | (turns + chats) & 0xFFFFFF)
    newest = age.argsort()
    ranked = newest[entries_of(np.flatnonzero(with_phrase))[with_words][newest]][:MOST_RANKED]

    listed_if = np.full(len(found), MatchQuality.WORDS | MatchQuality.PHRASE)
    listed_if[ranked] = MatchQuality.WORDS
    page = slice(skip, skip + MOST_CHECKED + 1)
    order = np.concatenate([ranked, newest])[page]
    rules = np.concatenate([np.full(len(ranked), MatchQuality.PHRASE), listed_if[newest]])[page]
    chosen = turns[order].tolist()
    in_files = _passages_of_files(index, words_held + with_phrase * (words_held > 0), chosen)
    passages = (in_files.get(turn_id, []) for turn_id in chosen)
    return list(zip(index.ids_of(chats[order].tolist()), chosen, rules.tolist(), passages, strict=True))


def _passages_of_files(index: Index, scores: Array, turn_ids: list[int]) -> dict[int, list[Passage]]:
    """For each of these turns that has any, those of its files' passages that score highest."""
    found = np.flatnonzero(scores)
    found = found[index.column("kind")[found] == PassageKind.DOCUMENT]
    if not len(found):
        return {}
    turns, attachments, starts = map(index.column, ("turn", "attachment", "start"))
    found = found[among(turns[found], turn_ids)]
    found = found[np.lexsort([-scores[found], turns[found]])]
    best = (
        run[: file_search.MOST_PASSAGES_READ]
        for run in np.split(found, np.flatnonzero(np.diff(turns[found])) + 1)
    )
    return {
        int(turns[run[0]]): list(zip(attachments[run].tolist(), starts[run].tolist(), strict=True))
        for run in best
        if len(run)
    }


def results(user_id: int, query: SearchQuery, unchecked: list[Candidate], skip: int) -> SearchResults:
    """A page of those candidates that the database still shows, and that really match."""
    listed: list[FoundTurn] = []
    found: dict[EntryId, FoundTurn] = {}
    checked = bytes_checked = 0
    while checked < min(len(unchecked), MOST_CHECKED) and bytes_checked < MOST_BYTES_CHECKED:
        batch = unchecked[checked : checked + PAGE + 1]
        newly_found, size = _check(user_id, query, [each for each in batch if each[:2] not in found])
        found |= newly_found
        bytes_checked += size
        for chat_id, turn_id, listed_if, _ in batch:
            if (hit := found.get((chat_id, turn_id))) and hit.match & listed_if:
                if len(listed) == PAGE:
                    return SearchResults(_by_chat(user_id, query, listed), skip + checked)
                listed.append(hit)
            checked += 1
    return SearchResults(
        _by_chat(user_id, query, listed), skip + checked if checked < len(unchecked) else None
    )


def _passages_with_any(index: Index, keys: Iterable[postings.Key]) -> Array:
    """In no order, and perhaps with repeats."""
    return np.concatenate(index.occurrences(index.locate(postings.ranges(set(keys)))))


def _check(user_id: int, query: SearchQuery, batch: list[Candidate]) -> tuple[dict[EntryId, FoundTurn], int]:
    """Those that match well enough to be listed, and how many bytes were read."""
    listed_if: dict[EntryId, int] = defaultdict(int)
    for chat_id, turn_id, ways, _ in batch:
        listed_if[chat_id, turn_id] |= ways
    in_files = {turn_id: passages for _, turn_id, _, passages in batch if passages}

    def matching(rows: list[IndexedTurn]) -> dict[EntryId, FoundTurn]:
        hits = (
            _found(query, entry, listed_if[entry.chat_id, entry.turn_id], in_files.get(entry.turn_id, []))
            for entry in rows
        )
        return {(hit.chat_id, hit.turn_id): hit for hit in hits if hit}

    titles = {chat_id for chat_id, turn_id in listed_if if not turn_id}
    turns = indexed_turns.turns(
        user_id, [turn_id for _, turn_id in listed_if if turn_id], documents=bool(in_files)
    )
    found: dict[EntryId, FoundTurn] = {}
    size = 0
    for rows in chain([indexed_turns.titles(user_id, titles)] if titles else [], turns):
        release_connection()
        found |= off_loop(matching, rows)
        size += sum(entry.size + sum(document.size for document in entry.documents) for entry in rows)
    return found, size


def _found(
    query: SearchQuery, entry: IndexedTurn, listed_if: int, in_files: list[Passage]
) -> FoundTurn | None:
    # The source is tried too, for what the page does not show as text, such as a link's address.
    for answer in dict.fromkeys([snippets.without_markup(entry.answer), entry.answer]):
        if match := query.match(FoldedText(f"{entry.question}\n{answer}")):
            break
    files = file_search.search(query, entry, in_files)
    if files and match != MatchQuality.PHRASE:
        match = files[0].match
    if not match & listed_if:
        return None
    shown = snippets.snippet(query, entry.question), snippets.snippet(query, answer), files
    return FoundTurn(
        entry.chat_id, entry.turn_id, entry.said_at, entry.on_branch, entry.forgotten, match, *shown
    )


def _by_chat(user_id: int, query: SearchQuery, listed: list[FoundTurn]) -> list[FoundChat]:
    turns: dict[str, list[FoundTurn]] = {hit.chat_id: [] for hit in listed}
    for hit in listed:
        if hit.turn_id:
            turns[hit.chat_id].append(hit)
    titles = {title.chat_id: title.question for title in indexed_turns.titles(user_id, turns)}
    return [
        FoundChat(chat_id, snippets.marked(query, titles[chat_id]), _without_repeats(hits))
        for chat_id, hits in turns.items()
        if chat_id in titles
    ]


def _without_repeats(hits: list[FoundTurn]) -> list[FoundTurn]:
    """Leave out other versions that look just like a listed turn, as a regenerated one's question does."""
    seen = [(hit.question, hit.answer) for hit in hits if hit.on_branch]
    kept = []
    for hit in hits:
        if hit.on_branch or (hit.question, hit.answer) not in seen:
            kept.append(hit)
            seen.append((hit.question, hit.answer))
    return kept
