"""Finds what "Forget that…" means: the turns and notes that say it, by words, by topic and by meaning."""

import re
from itertools import islice
from typing import NamedTuple

from sqlalchemy import select

import privacy
import recall
from about_you import sentences
from about_you.typed_requests import TypedRequest
from background import off_loop
from database import db
from models import Chat, Note, Statement, Topic, Turn
from recall import tokenising
from recall.extension import current_recall
from recall.indexed_turns import PassageKind
from recall.normalising import fold
from repeats import matching

MOST = 50
#: A private chat is not indexed, so its newest turns are read directly.
OWN_TURNS = 200
#: The share of the request's words, by weight, that a sentence must hold.
LEAST_SHARE = 0.6
LEAST_COSINE = 0.6
MOST_COMPARED_BY_MEANING = 5000

_TOPICS = {
    Topic.HOME: r"where i live|my (?:home|address)|我的?(?:住址|地址)|我住在?哪",
    Topic.WORK: r"where i work|what i do\b|my (?:job|work|employer)\W*$|我的(?:工作|职业|单位)\W*$",
    Topic.HEALTH: r"my (?:health|medical)|我的(?:健康|病史|病情)",
    Topic.FAMILY: r"my family|我的?家[人庭]",
}


class MatchingTurns(NamedTuple):
    #: The newest first.
    ids: list[int]
    #: Those of them that are only close in meaning, as an allergy to penicillin is to one to peanuts.
    doubtful: list[int]


def turns(chat: Chat, request: TypedRequest, last_turn_id: int | None) -> MatchingTurns:
    """`last_turn_id` is the turn before the request."""
    if request.means_last:
        return MatchingTurns([last_turn_id] if last_turn_id else [], [])
    owned = (
        select(Turn)
        .join(Chat)
        .where(privacy.owned_by(chat.user_id), Chat.binned_at.is_(None), ~Turn.forgotten)
    )
    scope = privacy.scope_of(chat)
    alike = recall.turns_like(chat.user, request.text, PassageKind.QUESTION, scope)
    likely = db.session.scalars(owned.where(Turn.id.in_(alike), scope.holds())).all()
    own = [turn for turn in islice(chat.lineage(last_turn_id), OWN_TURNS) if not turn.forgotten]
    by_words = off_loop(_saying, request.text, {turn.id: turn.question for turn in (*likely, *own)})
    by_topic, by_meaning = _by_statements(chat.user_id, scope, request.text)
    sure = sorted({*by_words, *by_topic}, reverse=True)[:MOST] or by_meaning[:1]
    doubtful = [turn_id for turn_id in by_meaning if turn_id not in sure][: MOST - len(sure)]
    return MatchingTurns(sorted(sure + doubtful, reverse=True), doubtful)


def notes(chat: Chat, request: TypedRequest) -> list[int]:
    owned = select(Note.id, Note.text).filter_by(user_id=chat.user_id).outerjoin(Turn).outerjoin(Chat)
    in_scope = owned.where(privacy.scope_of(chat).holds(privacy.PROJECT_OF_NOTE))
    texts = dict(db.session.execute(in_scope).all())
    return [] if request.means_last else off_loop(_saying, request.text, texts)[:MOST]


def _saying(subject: str, texts: dict[int, str]) -> list[int]:
    weights = {
        term: weight + 0.1 for each in matching.sentences(subject) for term, weight in each.weights.items()
    }
    least = LEAST_SHARE * sum(weights.values())

    def says(text: str) -> bool:
        terms = matching.KnownTerms.of(text[: sentences.MOST_CHARACTERS]).terms
        return sum(weight for term, weight in weights.items() if term in terms) >= least

    return [key for key, text in texts.items() if weights and says(text)]


def _by_statements(user_id: int, scope: privacy.MemoryScope, subject: str) -> tuple[set[int], list[int]]:
    """The turns with a statement on the subject's topic, and those with one near it, the nearest first."""
    said = select(Statement.turn_id, Statement.topic, Statement.vector).join(Turn).join(Chat)
    said = said.where(Statement.user_id == user_id, privacy.STATEMENT_IN_FORCE).order_by(Statement.id.desc())
    rows = db.session.execute(said.where(scope.holds()).limit(MOST_COMPARED_BY_MEANING)).all()
    if not tokenising.keywords(subject) and not re.search(_TOPICS[Topic.WORK], fold(subject)):
        # "Forget everything about me."
        return {row.turn_id for row in rows}, []
    topics = {topic for topic, pattern in _TOPICS.items() if re.search(pattern, fold(subject))}
    by_topic = {row.turn_id for row in rows if row.topic in topics}
    embedded = [row for row in rows if row.vector]
    if not embedded or (vector := current_recall().embedder.embed_query(subject)) is None:
        return by_topic, []
    import numpy as np

    from recall.vectors import unit

    stored = np.frombuffer(b"".join(row.vector for row in embedded), np.int8).reshape(len(embedded), -1)
    cosines = unit(stored) @ vector
    near = (embedded[place].turn_id for place in np.argsort(-cosines) if cosines[place] >= LEAST_COSINE)
    return by_topic, list(dict.fromkeys(near))
