"""Imports a file, folder or archive, recognising what is in it by content."""

import hashlib
import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from flask_babel import gettext as _

from config import ATTACHMENT_BYTES
from errors import UserError
from models import User
from transfer.archive import DAMAGE, ArchiveMember, Unpacker, folder_members, packing
from transfer.attached_files import AttachedFiles
from transfer.backup_tables import SQLITE_OPENING, BackupTables, sqlite_rows
from transfer.json_records import Records, TableRow
from transfer.known_takeout_questions import KnownTakeoutQuestions
from transfer.readers import (
    JSON_TABLES,
    READERS,
    TableReader,
    chatbox,
    cherry_studio,
    claude,
    grok,
    own,
    takeout,
    takeout_html,
)
from transfer.report import ImportAborted, ImportReport, SkipReason
from transfer.schema import ParsedChat, TooLarge
from transfer.writer import ChatWriter

#: Told what share of the work is done, from 0 to 1.
Progress = Callable[[float], None]

#: A file that starts with this many unknown records is not read to its end.
MOST_UNKNOWN_RECORDS = 100

# Documents and other attachments are zips too, so inside an archive the name decides what is opened.
_INNER_ARCHIVES = (".zip", ".tgz", ".gz", ".tar")
_OWN_ATTACHMENT = re.compile(r"[0-9a-f]{64}")


def run_import(writer: ChatWriter, source: ArchiveMember | Path, progress: Progress) -> None:
    """Import all that can be read from a file or a folder. Whatever cannot is told in `report.problems`."""
    members = folder_members(source) if isinstance(source, Path) else [source]
    report = writer.report
    run = _Run(writer.user, report, writer, Unpacker(sum(member.size for member in members)))
    try:
        run.read_all(members, progress, depth=0, alone=isinstance(source, ArchiveMember))
    except ImportAborted as aborted:
        report.fail(source.name, aborted)
    # Our own export may rightly hold settings and notes alone.
    is_sound_account = own.APP in report.apps and SkipReason.DAMAGED not in report.skipped
    if not (report.problems or report.chats or run.has_projects or is_sound_account):
        report.fail(source.name, _nothing_found(report))
    progress(1)


@dataclass
class _Run:
    user: User
    report: ImportReport
    writer: ChatWriter
    unpacker: Unpacker
    has_projects: bool = False

    def read_all(
        self, members: list[ArchiveMember], progress: Progress, *, depth: int, alone: bool = False
    ) -> None:
        attachments = {member.name: member for member in members if _OWN_ATTACHMENT.fullmatch(member.name)}
        attached = AttachedFiles(members)
        total, done = sum(member.size for member in members) or 1, 0
        try:
            for member in members:
                if alone or not (member.name in attachments or member in attached):
                    share = _part_of(progress, done / total, member.size / total)
                    self._read(_File(self, member, attachments, attached, share), depth, alone)
                done += member.size
                progress(done / total)
        finally:
            # The batch may need attachments from this archive, which is about to close.
            self.writer.flush()

    def _read(self, file: "_File", depth: int, alone: bool) -> None:
        name = file.member.name.lower()
        is_archive = name.endswith(_INNER_ARCHIVES)
        try:
            with _explained():
                if (alone or is_archive) and packing(file.member.head()):
                    with self.unpacker.members(file.member, depth) as members:
                        self.read_all(members, file.progress, depth=depth + 1)
                else:
                    file.read()
        except ImportAborted:
            raise
        except UserError as error:
            # Beside its chats, an export holds whatever its user once uploaded, in any state.
            if alone or file.known or is_archive or Path(name).suffix in {"", ".json"}:
                self.report.fail(file.member.name, error)


@dataclass
class _File:
    run: _Run
    member: ArchiveMember
    attachments: dict[str, ArchiveMember]
    attached: AttachedFiles
    progress: Progress
    #: How many of its records are in a format that we know.
    known: int = 0
    tables: dict[TableReader, BackupTables] = field(default_factory=lambda: defaultdict(BackupTables))

    def read(self) -> None:
        head = self.member.head()
        opening = head.decode(json.detect_encoding(head), "ignore").lstrip()
        if not opening and self.member.size == len(head):
            raise UserError(_("It is empty. Download the export again."))
        with closing(takeout.Log()) as log, self._closing_tables():
            # Logs and tables are gone through twice: to gather their chats, and to store them.
            pieces = self.member.text(
                lambda share: self.progress(share / 2 if log.kept or self.tables else share)
            )
            if head.startswith(SQLITE_OPENING):
                self._read_sqlite()
            elif opening.startswith("<"):
                for card in takeout_html.cards(pieces):
                    with self._record(takeout.APP):
                        log.add(takeout_html.activity(card, self.run.user.zone))
            elif grok.X_OPENING.match(opening):
                self._read_json(Records(chain([next(pieces).partition("=")[2]], pieces)), log)
            elif opening[:1] in {"[", "{", ""}:
                self._read_json(Records(pieces, JSON_TABLES), log)
            if log.kept:
                self._read_log(log)
            self._join_tables()
            self.run.report.skip(SkipReason.NOT_A_PROMPT, log.others)

    def _read_json(self, records: Records, log: takeout.Log) -> None:
        unknown: list[SkipReason] = []
        for record in records:
            if isinstance(record, TableRow):
                self._keep(*JSON_TABLES[record.path], record.value)
            elif not (isinstance(record, dict) and self._read_record(record, log)):
                unknown.append(_why_unknown(record))
            while self.known and unknown:
                self.run.report.skip(unknown.pop())
            if len(unknown) > MOST_UNKNOWN_RECORDS:
                return

    def _read_record(self, record: dict[str, Any], log: takeout.Log) -> bool:
        if reader := next((reader for reader in READERS if reader.recognises(record)), None):
            self._add(reader.APP, partial(reader.read, record))
        elif chatbox.recognises(record):
            for thread in chatbox.threads(record):
                self._add(chatbox.APP, partial(chatbox.read, record, thread))
        elif grok.X_ITEM in record:
            self._keep(grok, grok.X_ITEM, record[grok.X_ITEM])
        elif takeout.recognises(record):
            with self._record(takeout.APP):
                log.add(takeout.activity(record))
        elif own.is_account(record):
            with self._record(own.APP):
                self.run.writer.add_account(own.read_account(record), self._attachment)
        elif claude.is_project(record):
            with self._record(claude.APP):
                project, documents = claude.read_project(record)
                if project:
                    self.run.writer.add_project(project, documents.get)
                    self.run.has_projects = True
        else:
            cherry_studio.refuse_if_unreadable(record)
            return False
        return True

    def _read_sqlite(self) -> None:
        try:
            with self.run.unpacker.database(self.member) as database:
                for table, row in sqlite_rows(database, cherry_studio.SQLITE_TABLES, self.member.size):
                    self._keep(cherry_studio, table, row)
        except (sqlite3.Error, MemoryError):
            self.known += 1
            raise UserError(_("Its database is cut short or damaged. Make the backup again.")) from None

    def _keep(self, reader: TableReader, table: str, row: Any) -> None:
        with self._record(reader.APP):
            reader.keep(self.tables[reader], table, row)

    def _join_tables(self) -> None:
        for reader, tables in self.tables.items():
            for key in reader.chat_keys(tables):
                self._add(reader.APP, partial(reader.join, tables, key))
                self.progress(0.5 + min(tables.taken / tables.added, 1) / 2)

    @contextmanager
    def _closing_tables(self) -> Iterator[None]:
        try:
            yield
        finally:
            for tables in self.tables.values():
                tables.close()

    def _add(self, app: str, read: Callable[[], ParsedChat]) -> None:
        if parsed := self._parse(app, read):
            self.run.writer.add(parsed)

    def _read_log(self, log: takeout.Log) -> None:
        # The same archive may have held these prompts already, as JSON or as a web page.
        self.run.writer.flush()
        imported = KnownTakeoutQuestions(self.run.user)
        for name, prompts in log.chats():
            if parsed := self._parse(takeout.APP, partial(takeout.read, name, prompts)):
                for part in imported.place(parsed):
                    self.run.writer.add(part)
            self.progress(0.5 + log.taken / log.kept / 2)
        self.run.report.grouped_by_time |= log.guessed

    def _parse(self, app: str, read: Callable[[], ParsedChat]) -> ParsedChat | None:
        parsed = None
        with self._record(app):
            parsed = read()
        if parsed:
            self.run.report.skip(SkipReason.MEDIA, parsed.media)
            if parsed.titled_by_file:
                parsed.chat.title = self.member.name.removesuffix(".json")
            if app == own.APP:
                parsed.fetch = self._attachment
            elif references := parsed.references:
                parsed.fetch = lambda key: self.attached.read(references[key])
        return parsed

    @contextmanager
    def _record(self, app: str) -> Iterator[None]:
        """Around the reading of one record, so that a bad one is counted and the rest go on."""
        self.known += 1
        self.run.report.saw(app)
        try:
            yield
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError):
            self.run.report.skip(SkipReason.DAMAGED)
        except TooLarge:
            self.run.report.skip(SkipReason.TOO_LARGE)

    def _attachment(self, sha256: str) -> bytes | None:
        if sha256 not in self.attachments:
            return None
        try:
            with self.attachments[sha256].open() as file:
                data = file.read(ATTACHMENT_BYTES + 1)
        except DAMAGE:
            return None
        return data if hashlib.sha256(data).hexdigest() == sha256 else None


def _why_unknown(record: object) -> SkipReason:
    is_chat = isinstance(record, dict) and not record.keys().isdisjoint({"title", "name"})
    return SkipReason.EMPTY if is_chat else SkipReason.DAMAGED


def _part_of(progress: Progress, start: float, share: float) -> Progress:
    return lambda done: progress(start + done * share)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise UserError(_("It is not UTF-8 text. Import the file just as you downloaded it.")) from None
    except PermissionError:
        raise UserError(_("The file cannot be opened. Check its permissions.")) from None
    except DAMAGE:
        raise UserError(_("The archive is cut short or damaged. Download the export again.")) from None


def _nothing_found(report: ImportReport) -> UserError:
    if report.apps == [takeout.APP]:
        return UserError(
            _("It holds no Gemini prompts. In Google Takeout, choose My Activity, then Gemini Apps.")
        )
    if report.apps:
        return UserError(
            _(
                "Nothing was imported, because none of its chats has a message that can be read. "
                "Download the export again."
            )
        )
    return UserError(
        _(
            "It holds no chats from ChatGPT, Claude, DeepSeek, Gemini, Grok or the other apps that the "
            "import page lists. From Claude, bring the conversations zip, not the list of links. "
            "In Google Takeout, choose My Activity, then Gemini Apps."
        )
    )
