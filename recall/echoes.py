"""Finds later answers that repeat a forgotten question, since they would give it away."""

import re

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import undefer

from database import db
from models import Chat, Turn
from recall import words
from recall.entries import Kind
from recall.index import Index
from recall.matches import Matches
from recall.recall_query import head_and_tail

MOST = 20
SUSPECTS = 100  # From the index, and as many that follow in the turn's own chat.

_NAME_OR_NUMBER = re.compile(r"(?<=[^.!?\s] )[A-Z]\w+|(?<![ -~])(?<=\w)[A-Za-z]{3,}|\d{3,}")


def suspects(index: Index, turn: Turn) -> list[int]:
    """The later turns whose answers share most with the question."""
    if turn.chat.private or not index.segments:
        return []
    turns = index.column("turn")
    later = (turns > turn.id) & (index.column("kind") == Kind.ANSWER)
    keywords = dict.fromkeys(words.keywords(head_and_tail(turn.question)), 1.0)
    scores = Matches.of(index, keywords, later).scores(len(later))
    best = np.argsort(-scores, kind="stable")[:SUSPECTS]
    return list(turns[best[scores[best] > 0]].tolist())


def confirmed(turn: Turn, suspected: list[int]) -> list[Turn]:
    following = select(Turn.id).where(Turn.chat_id == turn.chat_id, Turn.id > turn.id)
    ids = [*suspected, *db.session.scalars(following.order_by(Turn.id).limit(SUSPECTS))]
    query = select(Turn).join(Chat).where(Turn.id.in_(ids), ~Turn.forgotten, Chat.binned_at.is_(None))

    question = head_and_tail(turn.question)
    told = set(words.keywords(question))
    names = set(words.keywords(" ".join(_NAME_OR_NUMBER.findall(question))))
    sources, found = {turn.id}, []
    for later in db.session.scalars(query.options(undefer(Turn.given)).order_by(Turn.id)).all():
        echo = told.intersection(words.keywords(later.answer))
        asked = set(words.keywords(head_and_tail(later.question)))
        # An answer that had the turn before it needs less in common to be suspected of repeating it.
        prompted = _had_any(later, sources, turn) and (
            echo & names or _share(echo - asked, told - asked) >= 1 / 3
        )
        if prompted or _share(echo, told) >= 2 / 3:
            sources.add(later.id)
            found.append(later)
    return found[:MOST]


def _had_any(later: Turn, sources: set[int], turn: Turn) -> bool:
    if later.given is None:
        return later.chat_id == turn.chat_id
    return not sources.isdisjoint([*later.given["window"], *(quote[0] for quote in later.given["quotes"])])


def _share(part: set[str], whole: set[str]) -> float:
    return sum(map(words.word_fraction, part)) / max(sum(map(words.word_fraction, whole)), 1)
