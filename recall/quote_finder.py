"""Finds the older text that bears on a message, in two stages: by its words, and then with its vector."""

from config import BYTES_PER_TOKEN
from recall import ranking, recaps, retrieval
from recall.extension import current_recall
from recall.index import Index
from recall.quotes import Quote, fit
from recall.recall_query import RecallQuery
from recall.recap_requests import RecapRequest


class QuoteFinder:
    """Make it while the message is being embedded. Its methods may commit the session."""

    def __init__(self, query: RecallQuery, reach: retrieval.RecallFilter) -> None:
        self._query, self._reach, self._recall = query, reach, current_recall()
        self._by_words: ranking.WordScores | None = None
        # A cold index is left for later, as a recap may turn out to need none.
        if self._recall.indexes.has_vectors(reach.user.id):
            with self._recall.indexes.open(reach.user.id) as index:
                self._match_words(index)

    def quotes(self, tokens: int, recap: RecapRequest | None = None) -> list[Quote]:
        """Oldest first, as many as `present` fits in so many tokens."""
        if not tokens:
            return []
        budget, recapped = tokens * BYTES_PER_TOKEN, []
        if recap:
            recapped = recaps.quotes(recap, self._reach, budget // 2 if recap.may_have_subject else budget)
            if recapped and not recap.may_have_subject:
                return recapped
        hits, room = self._hits(budget, takes_all_room=bool(recapped))
        found = self._reach.quotes(hits) if hits else []
        ranked = [quote for quote in found if not any(map(quote.overlaps, recapped))]
        return fit([*recapped, *ranked], room, self._reach.user.zone)

    def _hits(self, budget: int, *, takes_all_room: bool) -> tuple[list[retrieval.Hit], int]:
        """The best passages, and the bytes that they are worth."""
        indexes, user_id = self._recall.indexes, self._reach.user.id
        if self._by_words is None:
            with indexes.open(user_id) as index:
                if not self._match_words(index):
                    return [], budget
        # The index is unlocked meanwhile, so that the user's other messages and searches need not wait.
        vector = self._recall.embedder.embed_query(self._query.text) if indexes.has_vectors(user_id) else None
        with indexes.reopen(user_id) as index:
            if not (by_words := self._match_words(index)):
                return [], budget
            best_first, evidence = ranking.rank(index, self._query, by_words, vector)
            room = budget if takes_all_room else evidence.bytes_allowed(budget)
            return retrieval.hits_for(index, best_first, room), room

    def _match_words(self, index: Index) -> ranking.WordScores | None:
        """None if the request may have no passage. It is done again only if the index has changed."""
        if not (self._by_words and self._by_words.numbering is index.numbering):
            allowed, zone = self._reach.allowed(index), self._reach.user.zone
            self._by_words = (
                ranking.WordScores.of(index, self._query, allowed, zone) if allowed.any() else None
            )
        return self._by_words
