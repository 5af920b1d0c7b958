"""Writes chats out a page of turns at a time, holding no database connection while the reader is slow."""

import hashlib
import io
import json
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from datetime import tzinfo
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import selectinload, undefer

from background import off_loop
from chat import bin, project_files, saved_prompts
from database import FRESH, db, let_others_run, release_connection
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


def as_json(chat: Chat, named: Named | None = None) -> Iterator[bytes]:
    """One chat with all its branches."""
    about = {name: getattr(chat, name) for name in CHAT_COLUMNS if name != "source"}
    about["tools_on"] = portable_switches(chat.tools_on)
    deleted = tuple(sorted(Tombstone.keys(chat.user_id, Tombstone.Kind.TURN, chat.id)))
    about["project"] = _project_record(project) if (project := chat.project) else None
    unread_below = db.session.scalar(select(User.statements_unread_below).filter_by(id=chat.user_id))
    about["has_all_statements"] = unread_below is None
    whole = ChatRecord(**about, source=chat.origin, turns=[], deleted=deleted)
    head = _record(CHAT_FORMAT, whole, exclude={"turns", "current"})
    yield head.removesuffix(b"}") + b', "turns": ['

    keys: dict[int | None, str] = {}
    current = None
    for turns, notes in _pages(Turn.chat_id == chat.id):
        lines, withheld = [], withheld_answers.record_fields(turns)
        stated = statements.records(turns)
        release_connection()
        for turn in turns:
            record = _turn_record(
                turn, keys.get(turn.parent_id), notes[turn.id], {} if named is None else named
            )
            record = replace(record, statements=stated[turn.id], **withheld.get(turn.id, {}))
            lines += [b",\n" if keys else b"\n", adapter(TurnRecord).dump_json(record, exclude_defaults=True)]
            keys[turn.id] = turn.key
            current = turn.key if turn.on_branch else current
        yield b"".join(lines)
    yield f'\n], "current": {json.dumps(current)}}}'.encode()


def as_markdown(chat: Chat, zone: tzinfo) -> Iterator[bytes]:
    """The current branch, for reading."""
    yield f"# {chat.title}\n".encode()
    for turns, _notes in _pages((Turn.chat_id == chat.id) & Turn.on_branch):
        blocks = (block for turn in turns for block in markdown_export.blocks(turn, zone))
        yield "".join(f"\n{block}\n" for block in blocks).encode()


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
    separator = b"\n"
    yield b"["
    # Not by id, so that the order survives an import.
    for row in sorted(rows, key=lambda row: (row.created_at, row.origin)):
        if chat := db.session.get(Chat, row.id):
            yield separator
            yield from as_json(chat, named)
            separator = b",\n"
    yield b"\n]\n"


def _pages(which: ColumnElement[bool]) -> Iterator[tuple[Sequence[Turn], dict[int | None, list[Note]]]]:
    """Turns in id order, each page with the notes that were made from it."""
    whole = select(Turn).options(
        selectinload(Turn.attachments), selectinload(Turn.generated_images), undefer(Turn.stored_parts)
    )
    page = whole.where(which).order_by(Turn.id).limit(PAGE)
    after = 0
    while True:
        turns = db.session.scalars(page.where(Turn.id > after), execution_options=FRESH).all()
        notes = defaultdict(list)
        made_from = select(Note).where(Note.turn_id.in_([turn.id for turn in turns])).order_by(*NOTE_ORDER)
        for note in db.session.scalars(made_from):
            notes[note.turn_id].append(note)
        let_others_run()
        yield turns, notes
        if len(turns) < PAGE:
            return
        after = turns[-1].id


def _turn_record(turn: Turn, parent: str | None, notes: list[Note], named: Named) -> TurnRecord:
    documents = [_attachment_record(file, named) for file in (*turn.attachments, *turn.generated_images)]
    columns = {name: getattr(turn, name) for name in TURN_COLUMNS}
    columns["status"] = at_rest(turn.status)
    return TurnRecord(
        **columns,
        parent=parent,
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
