"""Search by meaning: the turns that are near a search without holding its words."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from wordfreq import get_frequency_dict

from recall import indexed_turns, snippets, tokenising
from recall.index import Index, among
from recall.indexed_turns import PassageKind
from recall.normalising import fold
from recall.passages import checksum, clip
from recall.postings import Array
from recall.recall_query import is_small_talk
from recall.retrieval import Hit, hits_at

MOST_SHOWN, MOST_READ = 8, 40
SHORTLIST = 300
SNIPPET_BYTES = 220
#: The model puts gibberish near other gibberish, such as code and formulas, so that must match far better.
LEAST_COSINE_FOR_UNKNOWN_WORDS = 0.65
#: It also puts anything short near anything else that is short.
FEWEST_BYTES = 13


@dataclass(frozen=True)
class SimilarTurn:
    chat_id: str
    title: str
    turn_id: int
    said_at: datetime
    is_answer: bool
    text: str


def nearest(index: Index, text: str, vector: Array, literal: Collection[int]) -> list[Hit]:
    """The passages that are near enough, nearest first, outside the `literal` turns."""
    if not index.segments:
        return []
    passages = np.flatnonzero(
        index.column("embedded")
        & among(index.column("kind"), [PassageKind.QUESTION, PassageKind.ANSWER])
        & (index.column("size") >= FEWEST_BYTES)
        & ~among(index.column("turn"), literal)
    )
    # The more passages there are, the nearer the nearest is by chance.
    least = 0.3 + 0.04 * math.log10(max(len(passages), 100))
    if not _has_known_words(text):
        least = LEAST_COSINE_FOR_UNKNOWN_WORDS
    if len(passages) > SHORTLIST:
        passages = passages[index.sign_similarity(vector)[passages].argpartition(-SHORTLIST)[-SHORTLIST:]]
    cosines = np.vecdot(index.vectors_of(passages), vector)
    order = np.argsort(-cosines)[:MOST_READ]
    return hits_at(index, passages[order[cosines[order] >= least]])


def results(user_id: int, hits: list[Hit]) -> list[SimilarTurn]:
    """The best passage of each turn that the database still shows. A guess brings up nothing forgotten."""
    batches = indexed_turns.turns(user_id, {hit.turn for hit in hits}, documents=False)
    turns = {e.turn_id: e for batch in batches for e in batch if e.on_branch and not e.forgotten}
    chat_ids = {entry.chat_id for entry in turns.values()}
    titles = {title.chat_id: title.question for title in indexed_turns.titles(user_id, chat_ids)}
    found: dict[int, SimilarTurn] = {}
    seen = set()
    for hit in hits:
        if (entry := turns.get(hit.turn)) is None or entry.chat_id not in titles or hit.turn in found:
            continue
        is_answer = hit.kind == PassageKind.ANSWER
        text = (entry.answer if is_answer else entry.question)[hit.start : hit.start + hit.length]
        if checksum(text) == hit.checksum and text not in seen and not is_small_talk(text):
            seen.add(text)
            snippet = _opening(snippets.without_markup(text) if is_answer else text)
            found[hit.turn] = SimilarTurn(
                entry.chat_id, titles[entry.chat_id], hit.turn, entry.said_at, is_answer, snippet
            )
    return list(found.values())[:MOST_SHOWN]


def _opening(text: str) -> str:
    short = clip(text, SNIPPET_BYTES)
    return short if short == text else f"{short}…"


def _has_known_words(text: str) -> bool:
    """Whether at least half of a search is common English or Chinese words that have a meaning."""
    folded = fold(text)
    known = [
        len(word) > 2 and len(set(word)) > 1 and word in get_frequency_dict("en", "small")
        for word in tokenising.WORD.findall(folded)
        if word not in tokenising.STOP_WORDS
    ]
    for run in tokenising.RUN.findall(folded):
        sizes = (1, 2) if len(run) <= 2 else (2, 3, 4)
        pieces = {run[at : at + size] for size in sizes for at in range(len(run) - size + 1)}
        pieces = {piece for piece in pieces if not tokenising.STOP_WORDS.issuperset(piece)}
        known.append(any(piece in get_frequency_dict("zh", "small") for piece in pieces))
    return any(known) and 2 * sum(known) >= len(known)
