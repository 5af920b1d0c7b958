"""A reader's own copy of a shared chat, to go on from. It is stored as an imported chat is."""

import hashlib
import secrets
from contextlib import suppress
from pathlib import Path

from flask_babel import gettext as _
from sqlalchemy import select

from chat import shared_turns
from chat.allowances import admit_bytes
from chat.pagination import TURNS
from chat.shared_turns import VisibleTurn
from database import db, let_others_run, now, release_connection, writing
from errors import UserError
from models import Chat, Share, Status, User
from tools.address_rule import WEB_SEARCH
from transfer import answer_parts
from transfer.bulk_insert import Ids, StagedFiles, insert_turns
from transfer.schema import AttachmentRecord, ChatRecord, ParsedChat, PartRecord, SourceRecord, TurnRecord


def copy(share: Share, reader: User, key: str) -> str:
    """Returns the new chat's id, which is the same for the same `key`, so a double click makes one chat."""
    chat_id = hashlib.sha256(ascii((reader.id, share.token, key)).encode()).hexdigest()[:24]
    if _exists(chat_id):
        return chat_id
    parsed = _read(share, reader)
    turns, size = parsed.chat.turns, sum(turn.size for turn in parsed.chat.turns)
    release_connection()
    with StagedFiles(reader).held() as files:
        files.save(parsed, turns)
        with writing():
            if User.lock(reader.id) is None or _exists(chat_id):
                return chat_id
            admit_bytes(reader, size)
            chat = Chat(id=chat_id, user_id=reader.id, title=parsed.chat.title)
            db.session.add(chat)
            db.session.flush()
            ids: Ids = {}
            insert_turns(reader.id, {chat_id: turns}, {(chat_id, turn.key) for turn in turns}, ids)
            files.attach(chat_id, turns, ids)
            chat.last_turn_id = ids[chat_id, turns[-1].key]
            chat.record_change(grown=size)
    return chat_id


def _exists(chat_id: str) -> bool:
    return db.session.scalar(select(Chat.id).filter_by(id=chat_id)) is not None


def _read(share: Share, reader: User) -> ParsedChat:
    """Stops as soon as what it has read would not fit in the reader's storage."""
    turns: list[TurnRecord] = []
    paths: dict[str, Path] = {}
    size = 0
    for turn in shared_turns.on_link(share):
        turns.append(record := _record(turn, turns[-1].key if turns else None))
        paths |= {file.file: file.path for file in turn.files}
        size += record.size + sum(file.size for file in turn.files)
        admit_bytes(reader, size)
        if len(turns) % TURNS == 0:
            let_others_run()
    if not turns:
        raise UserError(_("Nothing is left in this shared chat."), 409)

    def fetch(name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return paths[name].read_bytes()
        return None

    title = shared_turns.title_on_link(share)
    return ParsedChat(
        ChatRecord(source="", title=title, created_at=now(), active_at=now(), turns=turns), fetch
    )


def _record(turn: VisibleTurn, parent: str | None) -> TurnRecord:
    record = TurnRecord(
        key=secrets.token_hex(16),
        parent=parent,
        question=turn.question,
        answer=turn.answer,
        status=Status.DONE if turn.answer else Status.STOPPED,
        created_at=now(),
        copied=True,
        attachments=tuple(
            AttachmentRecord(name=file.name, sha256=file.file, generated=file.generated)
            for file in turn.files
        ),
    )
    if turn.sources:
        # An answer's sources are those of its results, so they come as one search with no query or text.
        sources = tuple(
            SourceRecord(number=each.number, url=each.url, title=each.title) for each in turn.sources
        )
        record.parts = (
            PartRecord(kind="tool_call", id="sources", name=WEB_SEARCH, text='{"query": ""}'),
            PartRecord(kind="tool_result", id="sources", sources=sources),
        )
        record.parts = answer_parts.checked(record)
    return record
