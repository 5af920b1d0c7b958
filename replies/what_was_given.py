"""What the model was given for a turn, found again from the references that `given_references` made.

Wherever the source has since been forgotten, binned or deleted, there is None in its place.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import contains_eager

from about_you import listing
from database import db
from documents import images, texts
from models import Attachment, Chat, Note, Turn
from privacy import notes_in_any_scope, owned_by
from providers.base import Fault
from recall.tokenising import keywords
from tools.memory_tool import references_in

# "Use the whole chat" can give thousands.
WINDOW_TURNS_LISTED = 50
#: Of a question and of its answer, so much is compared with the statements.
CHARACTERS_COMPARED = 4000
FAULTS_OF_FILES = {Fault.REJECTED, Fault.NO_IMAGES, Fault.TOO_LONG, Fault.BLOCKED, Fault.SAFETY}


@dataclass(frozen=True)
class GivenQuote:
    turn: Turn
    source: str
    text: str
    #: For a document.
    file_name: str = ""
    place: texts.PageOrSheet | None = None


@dataclass(frozen=True)
class GivenProjectFile:
    file: Attachment
    #: Each with its page or sheet. There are none if the file was given whole.
    excerpts: list[tuple[str, texts.PageOrSheet | None]]


@dataclass(frozen=True)
class GivenEarlierTurns:
    """What the request held of the turns before its window."""

    count: int
    is_shortened: bool
    first: Turn | None
    #: Those given again at more length, because the message called for them.
    in_full: list[Turn | None]


@dataclass(frozen=True)
class WhatWasGiven:
    at: datetime
    window: list[Turn | None]
    unlisted: int
    earlier: GivenEarlierTurns | None
    files: list[Attachment | None]
    project_files: list[GivenProjectFile | None]
    notes: list[Note | None]
    #: These two are best first.
    quotes: list[GivenQuote | None]
    statements: list[listing.ListedStatement | None]
    #: What the memory tools returned, in order.
    looked_up: list[GivenQuote | None]


def given_for(turn: Turn) -> WhatWasGiven | None:
    # An imported turn has at most the names of the chats that it was quoted.
    if (given := turn.given) is None or "at" not in given:
        return None
    user = turn.chat.user
    window = given["window"][-WINDOW_TURNS_LISTED:]
    looked_up = references_in(turn.parts) if given.get("looked_up") else []
    wanted = [*window, *(quote[0] for quote in [*given["quotes"], *looked_up])]
    if earlier := given.get("earlier"):
        wanted += [earlier["runs"][0][0], *earlier["called_for"]]
    known = owned_by(user.id) & Chat.binned_at.is_(None) & ~Turn.forgotten
    with_chats = select(Turn).join(Chat).options(contains_eager(Turn.chat))
    turns = {turn.id: turn for turn in db.session.scalars(with_chats.where(Turn.id.in_(wanted), known))}
    sent = select(Attachment).join(Turn).join(Chat).where(Attachment.id.in_(given["files"]), known)
    files = {file.id: file for file in db.session.scalars(sent)}
    notes = {note.id: note for note in notes_in_any_scope(user)}
    # An older record has no ranks, and keeps its order.
    ranks = given.get("quote_ranks") or range(len(given["quotes"]))
    quotes = [quote for _, quote in sorted(zip(ranks, given["quotes"], strict=True), key=itemgetter(0))]
    return WhatWasGiven(
        at=datetime.fromisoformat(given["at"]),
        window=[turns.get(turn_id) for turn_id in window],
        unlisted=len(given["window"]) - len(window),
        earlier=_earlier(earlier, turns) if earlier else None,
        files=[files.get(file_id) for file_id in given["files"]],
        project_files=_project_files(user.id, given.get("project_files", [])),
        notes=[notes.get(note_id) for note_id in given["notes"]],
        quotes=[_quoted(turns.get(turn_id), *place) for turn_id, *place in quotes],
        statements=_statements(turn, given.get("statements", [])),
        looked_up=[_quoted(turns.get(each.turn_id), *each[1:]) for each in looked_up],
    )


def _statements(turn: Turn, oldest_first: Sequence[int]) -> list[listing.ListedStatement | None]:
    """Most go with every message, so those that share words with this turn lead, and then the newest."""
    found = listing.with_ids(turn.chat.user, oldest_first)
    said = {*keywords(turn.question[:CHARACTERS_COMPARED]), *keywords(turn.answer[:CHARACTERS_COMPARED])}

    def relevance(statement: listing.ListedStatement | None) -> tuple[int, bool]:
        return (
            (len(said.intersection(keywords(statement.text))), statement.pinned) if statement else (-1, False)
        )

    return sorted(map(found.get, reversed(oldest_first)), key=relevance, reverse=True)


def _project_files(user_id: int, references: Sequence[Any]) -> list[GivenProjectFile | None]:
    spans = dict(references)
    owned = select(Attachment).where(Attachment.id.in_(spans), Attachment.user_id == user_id)
    files = {file.id: file for file in db.session.scalars(owned)} if spans else {}

    def given(file: Attachment) -> GivenProjectFile:
        whole = texts.read(file) if spans[file.id] and file.path.exists() else texts.FileText()
        return GivenProjectFile(
            file, [(whole.text[start:end], whole.place_at(start)) for start, end in spans[file.id]]
        )

    return [given(files[file_id]) if file_id in files else None for file_id in spans]


def _earlier(references: Mapping[str, Any], turns: Mapping[int, Turn]) -> GivenEarlierTurns:
    first, in_full = turns.get(references["runs"][0][0]), list(map(turns.get, references["called_for"]))
    return GivenEarlierTurns(references["count"], references["shortened"], first, in_full)


def _quoted(turn: Turn | None, source: str, file_id: int | None, start: int, end: int) -> GivenQuote | None:
    if turn is None:
        return None
    if source == "answer" and turn.withheld:
        return None
    if source != "document":
        return GivenQuote(turn, source, (turn.question if source == "question" else turn.answer)[start:end])
    file = next((file for file in turn.attachments if file.id == file_id and file.path.exists()), None)
    if file is None:
        return None
    whole = texts.read(file)
    return GivenQuote(turn, source, whole.text[start:end], file.name, whole.place_at(start))


def suspect_files(turn: Turn) -> Sequence[Attachment]:
    """The files of a failed request that may be why it failed, the turn's own first."""
    if turn.fault not in FAULTS_OF_FILES or not turn.given:
        return []
    sent = select(Attachment).where(Attachment.id.in_(turn.given.get("files", ())), ~Attachment.dropped)
    if turn.fault == Fault.NO_IMAGES:
        sent = sent.where(Attachment.media_type.in_(images.MEDIA_TYPES))
    sent = sent.order_by(Attachment.turn_id.desc(), Attachment.position, Attachment.id)
    return db.session.scalars(sent.filter_by(chat_id=turn.chat_id)).all()
