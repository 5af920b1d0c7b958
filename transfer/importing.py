"""Imports a file, folder or archive, recognising what is in it by content."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from flask_babel import gettext as _

from config import ATTACHMENT_BYTES
from errors import UserError
from models import User
from transfer.archive import DAMAGE, ArchiveMember, Unpacker, folder_members, packing
from transfer.imported_prompts import ImportedPrompts
from transfer.json_records import Records
from transfer.readers import READERS, own, takeout, takeout_html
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
    if not (report.problems or report.chats or is_sound_account):
        report.fail(source.name, _nothing_found(report))
    progress(1)


@dataclass
class _Run:
    user: User
    report: ImportReport
    writer: ChatWriter
    unpacker: Unpacker

    def read_all(
        self, members: list[ArchiveMember], progress: Progress, *, depth: int, alone: bool = False
    ) -> None:
        attachments = {member.name: member for member in members if _OWN_ATTACHMENT.fullmatch(member.name)}
        total, done = sum(member.size for member in members) or 1, 0
        try:
            for member in members:
                if alone or member.name not in attachments:
                    share = _part_of(progress, done / total, member.size / total)
                    self._read(_File(self, member, attachments, share), depth, alone)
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
    progress: Progress
    #: How many of its records are in a format that we know.
    known: int = 0

    def read(self) -> None:
        head = self.member.head()
        opening = head.decode(json.detect_encoding(head), "ignore").lstrip()[:1]
        if not opening and self.member.size == len(head):
            raise UserError(_("It is empty. Download the export again."))
        with closing(takeout.Log()) as log:
            # A log is gone through twice: to gather its chats, and to store them.
            pieces = self.member.text(lambda share: self.progress(share / 2 if log.kept else share))
            if opening == "<":
                for card in takeout_html.cards(pieces):
                    with self._record(takeout.APP):
                        log.add(takeout_html.activity(card, self.run.user.zone))
            elif opening in {"[", "{", ""}:
                self._read_json(Records(pieces), log)
            if log.kept:
                self._read_log(log)
            self.run.report.skip(SkipReason.NOT_A_PROMPT, log.others)

    def _read_json(self, records: Records, log: takeout.Log) -> None:
        unknown: list[SkipReason] = []
        for record in records:
            if not (isinstance(record, dict) and self._read_record(record, log)):
                unknown.append(_why_unknown(record))
            while self.known and unknown:
                self.run.report.skip(unknown.pop())
            if len(unknown) > MOST_UNKNOWN_RECORDS:
                return

    def _read_record(self, record: dict[str, Any], log: takeout.Log) -> bool:
        if reader := next((reader for reader in READERS if reader.recognises(record)), None):
            if parsed := self._parse(reader.APP, partial(reader.read, record)):
                self.run.writer.add(parsed)
        elif takeout.recognises(record):
            with self._record(takeout.APP):
                log.add(takeout.activity(record))
        elif own.is_account(record):
            with self._record(own.APP):
                self.run.writer.add_account(own.read_account(record))
        else:
            return False
        return True

    def _read_log(self, log: takeout.Log) -> None:
        # The same archive may have held these prompts already, as JSON or as a web page.
        self.run.writer.flush()
        imported = ImportedPrompts(self.run.user)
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
        return parsed

    @contextmanager
    def _record(self, app: str) -> Iterator[None]:
        """Around the reading of one record, so that a bad one is counted and the rest go on."""
        self.known += 1
        self.run.report.saw(app)
        try:
            yield
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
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
        raise UserError(
            _("It is not UTF-8 text. Import it as it was downloaded, without saving it anew.")
        ) from None
    except PermissionError:
        raise UserError(_("It may not be read. Check its permissions.")) from None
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
            "It holds no chats from ChatGPT, Claude, DeepSeek, Gemini, AI Studio, Open WebUI, LibreChat "
            "or Forget-me-not. From Claude, bring the conversations zip, not the list of links. "
            "In Google Takeout, choose My Activity, then Gemini Apps."
        )
    )
