"""What a share link shows. Its page, its files, the owner's preview and a reader's copy all come from here.

Readers get a `VisibleTurn` and never a `Turn`, so nothing else that a turn holds can reach them.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Row, case, func, select

import privacy
from chat.pagination import CHARACTERS, TURNS
from chat.titles import automatic_title, titles_drawn_from
from database import by_index, db
from models import UNFINISHED, Attachment, Chat, Share, SharedTurn, Turn
from parts import IMAGES_ONLY, from_json
from replies.shown_sources import ShownSource, shown_sources
from tools.web_tool import HAS_WEB_SOURCES

_PARTS_WITH_SOURCES = case((HAS_WEB_SOURCES, Turn.stored_parts))
_TEXTS = select(Turn.id, Turn.question, Turn.answer, Turn.withheld, _PARTS_WITH_SOURCES.label("parts"))


@dataclass(frozen=True)
class VisibleTurn:
    #: Its `SharedTurn.position` or, in a preview, its id.
    position: int
    question: str
    answer: str
    sources: Sequence[ShownSource]
    files: Sequence[Attachment]

    @property
    def is_images_only(self) -> bool:
        return self.answer.strip() == IMAGES_ONLY and any(file.generated for file in self.files)


class VisiblePage(NamedTuple):
    turns: list[VisibleTurn]
    has_more: bool


def digest_of(answer: str) -> str:
    return hashlib.sha256(answer.encode()).hexdigest()[:16]


def to_share(chat: Chat, last_id: int, after_id: int = 0) -> Iterator[VisibleTurn]:
    """The current branch up to this turn, as a link that is made now would show it, with its files."""
    onward = _TEXTS.where(Turn.chat_id == chat.id, Turn.id <= last_id).filter_by(on_branch=True)
    onward = onward.where(privacy.TURN_IN_FORCE, Turn.status.not_in(UNFINISHED)).order_by(Turn.id)
    onward = by_index(onward.limit(TURNS + 1), Turn, "ix_turns_chat_id_on_branch_id")
    last_file_id = newest_file_id(chat)
    while rows := db.session.execute(onward.where(Turn.id > after_id)).all():
        files = _files(rows, last_file_id)
        for row in rows:
            yield _visible(row, row.id, row.answer, None, files[row.id])
        after_id = rows[-1].id


def on_link(share: Share, after: int = 0) -> Iterator[VisibleTurn]:
    """The link's turns after this position, but for what its owner has taken away since."""
    onward = (
        _TEXTS.add_columns(SharedTurn.position, SharedTurn.source_count, SharedTurn.file_ids)
        .add_columns(SharedTurn.answer_length, SharedTurn.answer_digest)
        .join_from(SharedTurn, Turn)
        .where(SharedTurn.share_id == share.id, privacy.TURN_ON_LINK)
        .order_by(SharedTurn.position)
        .limit(TURNS + 1)
    )
    last_file_id = share.last_file_id
    while rows := db.session.execute(onward.where(SharedTurn.position > after)).all():
        files = _files(rows, last_file_id)
        for row in rows:
            answer = row.answer[: row.answer_length]
            as_it_stood = answer if digest_of(answer) == row.answer_digest else ""
            shared = [file for file in files[row.id] if row.file_ids is None or file.id in row.file_ids]
            yield _visible(row, row.position, as_it_stood, row.source_count, shared)
        after = rows[-1].position


def first_page(turns: Iterator[VisibleTurn]) -> VisiblePage:
    """No more than a chat's page holds."""
    page: list[VisibleTurn] = []
    characters = 0
    for turn in turns:
        if len(page) == TURNS or characters > CHARACTERS:
            return VisiblePage(page, has_more=True)
        page.append(turn)
        characters += len(turn.question) + len(turn.answer)
    return VisiblePage(page, has_more=False)


def find_file(share: Share, position: int, index: int) -> Attachment | None:
    turn = next(on_link(share, after=position - 1), None)
    return turn.files[index] if turn and turn.position == position and index < len(turn.files) else None


def newest_file_id(chat: Chat) -> int | None:
    return db.session.scalar(select(func.max(Attachment.id)).filter_by(chat_id=chat.id))


def title_to_share(chat: Chat) -> privacy.Title | None:
    """None if the chat is named after a file, which its owner may be leaving out."""
    title = privacy.title_for_link(chat)
    turn = chat.find_turn(title.turn_id) if title else None
    is_file_name = title and turn and not title.is_opening and title.text in titles_drawn_from(turn)
    return None if is_file_name else title


def title_in_preview(chat: Chat, last_id: int) -> str:
    title = title_to_share(chat)
    return title.text if title else _opening(to_share(chat, last_id))


def title_on_link(share: Share) -> str:
    titled = select(SharedTurn.title).join(Turn).join(Chat).where(SharedTurn.title.is_not(None))
    on_first_page = titled.where(SharedTurn.share_id == share.id, SharedTurn.position <= TURNS)
    return db.session.scalar(on_first_page.where(privacy.TITLE_ON_LINK)) or _opening(on_link(share))


def _opening(turns: Iterator[VisibleTurn]) -> str:
    return next((automatic_title(turn.question) for turn in turns), "")


def _visible(
    row: Row[*tuple[Any, ...]], position: int, answer: str, source_count: int | None, files: list[Attachment]
) -> VisibleTurn:
    if row.withheld or not answer.strip():
        return VisibleTurn(position, row.question, "", (), [file for file in files if not file.generated])
    sources = shown_sources(from_json(row.parts, ""))[:source_count]
    return VisibleTurn(position, row.question, answer, sources, files)


def _files(rows: Iterable[Row[*tuple[Any, ...]]], last_file_id: int | None) -> dict[int, list[Attachment]]:
    by_turn = defaultdict(list)
    if last_file_id:
        files = select(Attachment).where(Attachment.turn_id.in_([row.id for row in rows]))
        files = files.where(Attachment.id <= last_file_id, ~Attachment.dropped)
        for file in db.session.scalars(
            files.order_by(Attachment.generated, Attachment.position, Attachment.id)
        ):
            by_turn[file.turn_id or 0].append(file)
    return by_turn
