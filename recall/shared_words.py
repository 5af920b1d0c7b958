"""Finds the questions or answers that share most words with a text."""

import numpy as np

from recall import tokenising
from recall.index import Index
from recall.indexed_turns import PassageKind
from recall.keyword_matches import KeywordMatches
from recall.postings import Array
from recall.recall_query import head_and_tail

MOST = 200


def turn_ids(index: Index, text: str, kind: PassageKind, within: Array | None) -> list[int]:
    if not index.segments:
        return []
    of_kind = index.column("kind") == kind
    if within is not None:
        of_kind &= within
    scores = KeywordMatches.of(
        index, dict.fromkeys(tokenising.keywords(head_and_tail(text)), 1.0), of_kind
    ).scores(len(of_kind))
    best = np.argsort(-scores, kind="stable")[:MOST]
    return list(index.column("turn")[best[scores[best] > 0]].tolist())
