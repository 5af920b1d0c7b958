"""What the rest of the app calls. Modules that need numpy are imported where they are first used."""

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from flask_babel import gettext as _

from background import off_loop
from errors import UserError
from models import User
from privacy import MemoryScope
from recall.extension import current_recall
from recall.index_files import IndexFiles
from recall.indexed_turns import PassageKind
from recall.quotes import Source
from recall.recall_query import RecallQuery

if TYPE_CHECKING:
    from recall.quote_finder import QuoteFinder
    from recall.searching import SearchResults
    from recall.semantic_search import SimilarTurn

SEARCH_CHARACTERS = 500


def start_embedding(user: User, query: RecallQuery) -> None:
    """Have the model begin on a message, unless the user's index is cold or has no use for a vector."""
    recall = current_recall()
    if recall.indexes.has_vectors(user.id):
        recall.embedder.start_query(query.text)


def finder_for(
    user: User,
    query: RecallQuery,
    *,
    scope: MemoryScope,
    window: Collection[int],
    files: Collection[int],
    held: Mapping[Source, Collection[int]],
    provider: str,
) -> "QuoteFinder":
    """`window` and `files` are the ids of turns and attachments that the model gets anyway.

    `held` has those of turns of which it gets the question or the answer.
    """
    from recall.quote_finder import QuoteFinder
    from recall.retrieval import RecallFilter

    return QuoteFinder(query, RecallFilter(user, scope, provider, window, files, held))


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


def save_index(user: User) -> None:
    """Build the user's index now and, if it is large, save it for the workers to load."""
    (saver := current_recall().saver).save(user.id)
    # While this process held on to the copy, no worker could take deleted words out of it.
    saver.close()


def delete_saved_index(user_id: int) -> None:
    IndexFiles(user_id).delete()


def embed_all(user: User, progress: Callable[[int, int], None]) -> bool:
    """Embed what the user has, reporting turns done and turns in all. False if the model cannot be had."""
    return current_recall().embedder.embed_backlog(user.id, progress)


def embedding_problem() -> str | None:
    """Why recall has only keywords to go by, if it should have more. Asking starts the model."""
    failure = current_recall().embedder.failure()
    return (
        str(_("Past chats are matched by their words only, not by meaning. %(reason)s", reason=failure))
        if failure
        else None
    )
