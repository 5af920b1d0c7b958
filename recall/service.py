"""What the rest of the app calls. Modules that need numpy are imported where they are first used."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Literal

from flask_babel import gettext as _

from background import off_loop
from config import BYTES_PER_TOKEN
from database import now
from errors import UserError
from models import User
from privacy import MemoryScope
from recall.extension import current_recall
from recall.indexed_turns import PassageKind
from recall.quotes import Quote, Source, fit

if TYPE_CHECKING:
    from recall.searching import SearchResults
    from recall.semantic_search import SimilarTurn

SEARCH_CHARACTERS = 500


def prepare_for(user: User, message: str, previous: tuple[str, str] | None) -> None:
    """Have the model embed a message while the index catches up. A cold index is left for later."""
    recall = current_recall()
    if not recall.indexes.has_vectors(user.id):
        return
    from recall.recall_query import RecallQuery

    if query := RecallQuery.of(message, "", previous, now().astimezone(user.zone).date()):
        recall.embedder.start_query(query.text)
        with recall.indexes.open(user.id):
            pass


def quotes_for(
    user: User,
    message: str,
    *,
    scope: MemoryScope,
    chat_id: str,
    previous: tuple[str, str] | None,
    window: Collection[int],
    files: Collection[int],
    held: Mapping[Source, Collection[int]],
    provider: str,
    tokens: int,
    looks_back: Literal["resume", "overview"] | None = None,
) -> list[Quote]:
    """The older text that bears on a message, oldest first, which `present` fits in so many tokens.

    `previous` is the question and answer before the message. `window` and `files` are the ids of turns
    and attachments that the model gets anyway, and `held` those of turns of which it gets the question
    or the answer. `looks_back` is the recap that the message seems to ask for, if any.
    This waits for a cold index, and may commit the session.
    """
    from recall import ranking, recaps, retrieval
    from recall.recall_query import RecallQuery, is_small_talk
    from recall.recap_requests import RecapRequest

    today = now().astimezone(user.zone).date()
    query = RecallQuery.of(message, chat_id, previous, today)
    if query is None or not tokens:
        return []
    recall = current_recall()
    reach = retrieval.RecallFilter(user, scope, provider, window, files, held)
    budget, recapped = tokens * BYTES_PER_TOKEN, []
    recap = RecapRequest.of(message, today)
    if looks_back and not recap:
        recap = RecapRequest.likely(message, today, resumes=looks_back == "resume")
    # In a chat that is under way, "Where were we?" is about that chat.
    if recap and (not recap.resumes or previous is None or (len(window) <= 2 and is_small_talk(previous[0]))):
        recapped = recaps.quotes(recap, reach, budget // 2 if recap.may_have_subject else budget)
        if recapped and not recap.may_have_subject:
            return recapped
    with recall.indexes.open(user.id) as index:
        needs_vector = index.has_vectors and (
            recall.embedder.has_embedded(query.text) or reach.allowed(index).any()
        )
    # The index is unlocked meanwhile, so that the user's other messages and searches need not wait.
    vector = recall.embedder.embed_query(query.text) if needs_vector else None
    with recall.indexes.open(user.id) as index:
        if not (allowed := reach.allowed(index)).any():
            return []
        best_first, evidence = ranking.rank(index, query, vector, allowed, user.zone)
        room = budget if recapped else evidence.bytes_allowed(budget)
        hits = retrieval.hits_for(index, best_first, room)
    ranked = [quote for quote in reach.quotes(hits) if not any(map(quote.overlaps, recapped))] if hits else []
    return fit([*recapped, *ranked], room, user.zone)


def search(user: User, text: str, skip: int = 0) -> "SearchResults":
    """A page of the user's chats and turns that hold every word, whole phrases first."""
    from recall import searching
    from recall.search_query import SearchQuery

    query = SearchQuery(_within_limit(text))
    with current_recall().indexes.open(user.id) as index:
        candidates = off_loop(searching.candidates, index, query, skip)
    return searching.results(user.id, query, candidates, skip)


def search_by_meaning(user: User, text: str) -> "list[SimilarTurn]":
    """The few turns nearest in meaning that `search` does not find. Empty until the model is ready."""
    from recall import searching, semantic_search
    from recall.search_query import SearchQuery

    recall, query = current_recall(), SearchQuery(_within_limit(text))
    if not query.terms or (vector := recall.embedder.embed_query(text)) is None:
        return []
    with recall.indexes.open(user.id) as index:
        literal = {turn_id for _chat, turn_id, *_rest in off_loop(searching.candidates, index, query, 0)}
        hits = off_loop(semantic_search.nearest, index, text, vector, literal)
    return semantic_search.results(user.id, hits) if hits else []


def _within_limit(search: str) -> str:
    if len(search) > SEARCH_CHARACTERS:
        raise UserError(_("Search for at most %(most)s characters.", most=SEARCH_CHARACTERS), 422)
    return search


def turns_like(user: User, text: str, kind: PassageKind, scope: MemoryScope | None = None) -> list[int]:
    """The turns whose questions, or answers, share most words with this text. Without a scope, in any."""
    from recall import retrieval, shared_words

    with current_recall().indexes.open(user.id) as index:
        return shared_words.turn_ids(
            index, text, kind, retrieval.in_scope(index, user, scope) if scope else None
        )


def warm(user: User) -> None:
    """Start to build the user's index if this worker has none, and return at once."""
    current_recall().warm(user.id)


def embed_all(user: User, progress: Callable[[int, int], None]) -> bool:
    """Embed what the user has, reporting turns done and turns in all. False if the model cannot be had."""
    return current_recall().embedder.embed_backlog(user.id, progress)


def embedding_problem() -> str | None:
    """Why recall has only keywords to go by, if it should have more. Asking starts the model."""
    failure = current_recall().embedder.failure()
    return str(_("Recall has only keywords to go by. %(reason)s", reason=failure)) if failure else None
