"""Writes chats out a page of turns at a time, holding no database connection while the reader is slow."""

import hashlib
import io
import json
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from datetime import tzinfo
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import selectinload, undefer

from background import off_loop
from chat import bin, project_files, saved_prompts
from database import FRESH, db, in_batches, let_others_run, release_connection
from models import Attachment, Chat, Note, Project, Tombstone, Turn, User
from transfer import answer_parts, markdown_export, statements, withheld_answers
from transfer.bulk_insert import CHAT_COLUMNS, TURN_COLUMNS
from transfer.schema import (
    ACCOUNT_FORMAT,
    CHAT_FORMAT,
    FORMAT_VERSION,
    AccountRecord,
    AttachmentRecord,
    ChatRecord,
    NoteRecord,
    ProjectRecord,
    SavedPromptRecord,
    SettingsRecord,
    TurnRecord,
    adapter,
    at_rest,
    portable_switches,
)

PAGE = 100
PIECE = 2**18
NOTE_ORDER = (Note.created_at, Note.id)

#: The attachments that an export has named so far, by their SHA-256.
Named = dict[str, Path]


def everything(user: User) -> Iterator[bytes]:
    """A zip of all that the user has."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        for name, pieces in _files(user):
            with archive.open(name, "w", force_zip64=name == "chats.json") as member:
                for piece in pieces:
                    member.write(piece)
                    if len(pipe.waiting) >= PIECE:
                        yield pipe.drain()
    yield pipe.drain()


def as_json(chat: Chat) -> Iterator[bytes]:
    """One chat with all its branches."""
    for pieces in _each_as_json([chat], {}):
        yield from pieces


def as_markdown(chat: Chat, zone: tzinfo) -> Iterator[bytes]:
    """The current branch, for reading."""
    yield f"# {chat.title}\n".encode()
    branch = select(Turn.id).filter_by(chat_id=chat.id, on_branch=True).order_by(Turn.id)
    for turns in _pages(db.session.scalars(branch).all()):
        blocks = (block for turn in turns for block in markdown_export.blocks(turn, zone))
        yield "".join(f"\n{block}\n" for block in blocks).encode()


def _each_as_json(chats: Sequence[Chat], named: Named) -> Iterator[Iterator[bytes]]:
    """Some of one user's chats, to be read in order. Most are short, so they share their queries."""
    ids: dict[str, list[int]] = {chat.id: [] for chat in chats}
    for chat_id, turn_id in db.session.execute(select(Turn.chat_id, Turn.id).where(Turn.chat_id.in_(ids))):
        ids[chat_id].append(turn_id)
    in_order = [turn_id for of_chat in ids.values() for turn_id in sorted(of_chat)]
    records = _turn_records(in_order, named)
    for chat, head in zip(chats, _heads(chats), strict=True):
        yield _chat_as_json(head, filter(None, islice(records, len(ids[chat.id]))))


def _heads(chats: Sequence[Chat]) -> list[bytes]:
    """All of each chat's record but its turns."""
    deleted = defaultdict(set)
    tombstones = select(Tombstone.chat_id, Tombstone.key).filter_by(kind=Tombstone.Kind.TURN)
    for chat_id, key in db.session.execute(
        tombstones.where(Tombstone.chat_id.in_(chat.id for chat in chats))
    ):
        deleted[chat_id].add(key)
    theirs = select(Project).where(Project.id.in_({chat.project_id for chat in chats}))
    projects: dict[str | None, ProjectRecord] = {
        project.id: _project_record(project)
        for project in db.session.scalars(theirs, execution_options=FRESH)
    }
    unread_below = db.session.scalar(select(User.statements_unread_below).filter_by(id=chats[0].user_id))
    release_connection()

    def head(chat: Chat) -> bytes:
        about = {name: getattr(chat, name) for name in CHAT_COLUMNS if name != "source"}
        about["tools_on"] = portable_switches(chat.tools_on)
        about["project"] = projects.get(chat.project_id)
        about["has_all_statements"] = unread_below is None
        whole = ChatRecord(**about, source=chat.origin, turns=[], deleted=tuple(sorted(deleted[chat.id])))
        return _record(CHAT_FORMAT, whole, exclude={"turns", "current"})

    return list(map(head, chats))


def _chat_as_json(head: bytes, turns: Iterable[tuple[Turn, TurnRecord]]) -> Iterator[bytes]:
    lines = [head.removesuffix(b"}"), b', "turns": [']
    keys: dict[int | None, str] = {}
    current = None
    for turn, record in turns:
        record.parent = keys.get(turn.parent_id)
        lines += [b",\n" if keys else b"\n", adapter(TurnRecord).dump_json(record, exclude_defaults=True)]
        keys[turn.id] = turn.key
        current = turn.key if turn.on_branch else current
        if len(keys) % PAGE == 0:
            yield b"".join(lines)
            lines.clear()
    yield b"".join(lines) + f'\n], "current": {json.dumps(current)}}}'.encode()


def _files(user: User) -> Iterator[tuple[str, Iterable[bytes]]]:
    named: Named = {}
    yield "account.json", [_record(ACCOUNT_FORMAT, _account(user, named))]
    yield "chats.json", _chats(user, named)
    for sha256, path in named.items():
        try:
            file = path.open("rb")
        except FileNotFoundError:
            continue
        with file:
            yield f"attachments/{sha256}", _pieces(file)


def _pieces(file: io.BufferedReader) -> Iterator[bytes]:
    while piece := file.read(PIECE):
        yield piece
        let_others_run()


def _account(user: User, named: Named) -> AccountRecord:
    settings = SettingsRecord(**{field.name: getattr(user, field.name) for field in fields(SettingsRecord)})
    notes = defaultdict(list)
    for note in db.session.scalars(
        select(Note).filter_by(user_id=user.id, turn_id=None).order_by(*NOTE_ORDER)
    ):
        notes[note.project_id].append(_note_record(note))
    projects = []
    for project in db.session.scalars(
        select(Project).filter_by(user_id=user.id).order_by(Project.created_at)
    ).all():
        stored = project_files.listed(project)
        release_connection()
        files = tuple(_attachment_record(file, named) for file in stored)
        own_notes = tuple(notes[project.id])
        projects.append(
            replace(_project_record(project), instructions=project.instructions, files=files, notes=own_notes)
        )
    prompts = tuple(SavedPromptRecord(name=each.name, text=each.text) for each in saved_prompts.listed(user))
    return AccountRecord(
        settings=settings, notes=notes[None], projects=tuple(projects), saved_prompts=prompts
    )


def _project_record(project: Project) -> ProjectRecord:
    """As much as each of its chats carries, so that one which is exported alone stays separate."""
    shared = {name: getattr(project, name) for name in ("name", "separate", "binned", "created_at")}
    return ProjectRecord(source=project.origin, **shared)


def _chats(user: User, named: Named) -> Iterator[bytes]:
    listed = select(Chat.created_at, Chat.origin, Chat.id).filter_by(user_id=user.id)
    # One that has been deleted permanently may still be waiting to be erased.
    is_kept = Chat.binned_at.is_(None) | ~bin.is_expired()
    rows = db.session.execute(listed.where(Chat.last_turn_id.is_not(None), is_kept)).all()
    # Not by id, so that the order survives an import.
    ids = [row.id for row in sorted(rows, key=lambda row: (row.created_at, row.origin))]
    separator = b"\n"
    yield b"["
    for some in in_batches(ids, PAGE):
        found = {chat.id: chat for chat in db.session.scalars(select(Chat).where(Chat.id.in_(some)))}
        chats = [found[chat_id] for chat_id in some if chat_id in found]
        for pieces in _each_as_json(chats, named) if chats else ():
            yield separator
            yield from pieces
            separator = b",\n"
    yield b"\n]\n"


def _pages(ids: Sequence[int]) -> Iterator[Sequence[Turn]]:
    """For each `PAGE` of these ids, the turns that are still there, in id order."""
    whole = select(Turn).options(
        selectinload(Turn.attachments), selectinload(Turn.generated_images), undefer(Turn.stored_parts)
    )
    for some in in_batches(ids, PAGE):
        page = whole.where(Turn.id.in_(some)).order_by(Turn.id)
        turns = db.session.scalars(page, execution_options=FRESH).all()
        let_others_run()
        yield turns


def _turn_records(ids: Sequence[int], named: Named) -> Iterator[tuple[Turn, TurnRecord] | None]:
    """One for each id, without its parent. It is None for a turn that has been deleted meanwhile."""
    for some, turns in zip(in_batches(ids, PAGE), _pages(ids), strict=True):
        by_id, notes = {turn.id: turn for turn in turns}, defaultdict(list)
        for note in db.session.scalars(select(Note).where(Note.turn_id.in_(by_id)).order_by(*NOTE_ORDER)):
            notes[note.turn_id].append(note)
        withheld, stated = withheld_answers.record_fields(turns), statements.records(turns)
        release_connection()
        for turn in map(by_id.get, some):
            if turn is None:
                yield None
            else:
                more = {"statements": stated[turn.id], **withheld.get(turn.id, {})}
                yield turn, _turn_record(turn, notes[turn.id], named, **more)


def _turn_record(turn: Turn, notes: list[Note], named: Named, **more: Any) -> TurnRecord:
    documents = [_attachment_record(file, named) for file in (*turn.attachments, *turn.generated_images)]
    columns = {name: getattr(turn, name) for name in TURN_COLUMNS}
    columns["status"] = at_rest(turn.status)
    return TurnRecord(
        **columns,
        **more,
        parent=None,
        parts=answer_parts.records(turn.parts),
        attachments=tuple(documents),
        notes=tuple(map(_note_record, notes)),
    )


def _attachment_record(file: Attachment, named: Named) -> AttachmentRecord:
    sha256 = off_loop(_sha256, file.path)
    named[sha256] = file.path
    return AttachmentRecord(name=file.name, sha256=sha256, dropped=file.dropped, generated=file.generated)


def _sha256(path: Path) -> str:
    """Empty for a file that has been deleted since its row was read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return ""


def _note_record(note: Note) -> NoteRecord:
    return NoteRecord(**{field.name: getattr(note, field.name) for field in fields(NoteRecord)})


def _record(kind: str, content: object, exclude: set[str] | None = None) -> bytes:
    values = adapter(type(content)).dump_python(content, mode="json", exclude=exclude)
    return json.dumps({"format": kind, "version": FORMAT_VERSION, **values}, ensure_ascii=False).encode()


class _Pipe(io.RawIOBase):
    """Holds what the zip has written until it is sent. It cannot seek, which makes `zipfile` stream."""

    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, data: Any) -> int:
        self.waiting += data
        return len(data)

    def drain(self) -> bytes:
        data, self.waiting = bytes(self.waiting), bytearray()
        return data
