"""What the rest of the app calls. Modules that need numpy are imported where they are first used."""

import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from flask import current_app
from flask_babel import gettext as _

from config import BYTES_PER_TOKEN
from database import now, release_connection
from errors import UserError
from local import Unavailable
from models import Turn, User
from recall.quotes import Quote
from recall.upkeep import QUERY_SECONDS, Recall, users_behind

if TYPE_CHECKING:
    from recall.searching import Results

SEARCH_CHARACTERS = 500


def quotes_for(
    user: User,
    message: str,
    *,
    chat_id: str,
    previous: tuple[str, str] | None,
    window: Collection[int],
    files: Collection[int],
    provider: str,
    tokens: int,
) -> list[Quote]:
    """The older text that bears on a message, oldest first, which `present` fits in so many tokens.

    `previous` is the question and answer before the message. `window` and `files` are the ids of turns
    and attachments that the model gets anyway. This waits for a cold index, and may commit the session.
    """
    from recall import quoting, ranking
    from recall.query import Query

    query = Query.of(message, chat_id, previous, now().astimezone(user.zone).date())
    if query is None or not tokens:
        return []
    recall = _recall()
    scope = quoting.Scope(user, None if user.recall_across_providers else provider, window, files)
    with recall.library.index(user.id) as index:
        worth_embedding = index.has_vectors and scope.allowed(index).any()
    # The index is let go meanwhile, so that the user's other messages and searches need not wait.
    vector = recall.vector_for(query.text) if worth_embedding else None
    with recall.library.index(user.id) as index:
        if not (allowed := scope.allowed(index)).any():
            return []
        best_first, evidence = ranking.rank(index, query, vector, allowed, user.zone)
        room = evidence.room(tokens * BYTES_PER_TOKEN)
        hits = quoting.hits_for(index, best_first, room)
    return scope.quotes(hits, room) if hits else []


def search(user: User, text: str, skip: int = 0) -> "Results":
    """A page of the user's chats and turns that hold every word."""
    from recall import searching
    from recall.wanted import Wanted

    if len(text) > SEARCH_CHARACTERS:
        raise UserError(_("Search for at most %(most)s characters.", most=SEARCH_CHARACTERS), 422)
    wanted = Wanted.of(text)
    with _recall().library.index(user.id) as index:
        candidates = searching.candidates(index, wanted, skip)
    return searching.results(user.id, wanted, candidates, skip)


def repeats(turn: Turn) -> list[Turn]:
    """Later turns whose answers seem to repeat what this turn's question told, oldest first."""
    from recall import echoes

    with _recall().library.index(turn.chat.user_id) as index:
        suspects = echoes.suspects(index, turn)
    return echoes.confirmed(turn, suspects)


def warm(user: User) -> None:
    """Start to build the user's index if this worker has none, and return at once."""
    _recall().warm(user.id)


def embed_all(user: User, progress: Callable[[int, int], None]) -> bool:
    """Embed what the user has, reporting turns done and turns in all. False if the model cannot be had."""
    from recall.embedding import turns_left

    recall = _recall()
    if not recall.settings.embeddings:
        return False
    total = turns_left(user.id)
    while user.id in users_behind():
        progress(max(total - turns_left(user.id), 0), total)
        try:
            if recall.embed_next(user.id):
                continue
        except Unavailable as error:
            if error.failed:
                return False
        release_connection()
        time.sleep(0.2)  # The model is on its way, or a server is doing the same work.
    progress(total, total)
    return True


def embedding_problem() -> str | None:
    """Why recall has only keywords to go by, if it should have more. Asking starts the model."""
    recall = _recall()
    if recall.settings.embeddings:
        try:
            recall.helper.embed([""], urgent=True, timeout=QUERY_SECONDS)
        except Unavailable as error:
            if error.failed:
                return str(_("Recall has only keywords to go by. %(reason)s", reason=error))
    return None


def _recall() -> Recall:
    recall: Recall = current_app.extensions["recall"]
    return recall
