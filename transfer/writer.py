"""The one place where imported chats are stored. Each is written whole, in a single transaction."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from flask_babel import gettext as _
from sqlalchemy import insert, select, update
from sqlalchemy.exc import OperationalError

from accounts import users
from chat import branches
from chat.allowances import admit_bytes
from chat.titles import title_from
from database import FRESH, db, rows_changed, writing
from errors import UserError
from models import OWN_SOURCE, Change, Chat, Turn, User
from transfer import merging, notes_and_settings
from transfer.report import ImportAborted, Report, Skip
from transfer.rows import CHAT_COLUMNS, Files, Ids, insert_turns
from transfer.schema import TURN_BYTES, ChatRecord, ParsedChat

# Small chats share a transaction up to these sizes, which take a few hundredths of a second.
BATCH_TURNS = 400
BATCH_BYTES = 1_000_000
#: Longer than a waiting writer sleeps between its tries.
GAP_SECONDS = 0.005


class Writer:
    def __init__(self, user: User, report: Report) -> None:
        self._user = user
        self._report = report
        self._batch: dict[str, ParsedChat] = {}
        self._turns = self._bytes = 0

    def add(self, parsed: ParsedChat) -> None:
        """Store a chat, by the next `flush` at the latest. Raises `ImportAborted` if none can be stored."""
        self._report.skip(Skip.HIDDEN, parsed.hidden)
        sizes = [turn.size for turn in parsed.chat.turns]
        if not sizes or max(sizes) > TURN_BYTES:
            self._report.skip(Skip.TOO_LARGE if sizes else Skip.EMPTY)
            return
        if parsed.chat.source in self._batch:
            self.flush()
        self._batch[parsed.chat.source] = parsed
        self._turns += len(sizes)
        self._bytes += sum(sizes)
        has_files = any(turn.attachments for turn in parsed.chat.turns)
        if self._turns >= BATCH_TURNS or self._bytes >= BATCH_BYTES or has_files:
            self.flush()

    def flush(self) -> None:
        batch, self._batch, self._turns, self._bytes = self._batch, {}, 0, 0
        if not batch:
            return
        try:
            known = self._find(batch)
            if new := {source: parsed for source, parsed in batch.items() if source not in known}:
                known |= self._insert(new)
            for source, chat in known.items():
                self._merge(chat, batch[source])
            self._add_notes(batch)
        except UserError as error:
            raise ImportAborted(str(error)) from error
        except (OperationalError, OSError) as error:
            message = _("The database or disk would take no more. When it is back, import the file again.")
            raise ImportAborted(message) from error

    def _find(self, batch: dict[str, ParsedChat]) -> dict[str, Chat]:
        """The chats that were imported before, or that were exported from this very account."""
        mine = select(Chat).where(Chat.user_id == self._user.id).execution_options(**FRESH)
        found = {str(chat.source): chat for chat in db.session.scalars(mine.where(Chat.source.in_(batch)))}
        if ids := [source.removeprefix(OWN_SOURCE) for source in batch if source.startswith(OWN_SOURCE)]:
            found |= {OWN_SOURCE + chat.id: chat for chat in db.session.scalars(mine.where(Chat.id.in_(ids)))}
        return found

    def _insert(self, batch: dict[str, ParsedChat]) -> dict[str, Chat]:
        """Store new chats. Returns any that another import has stored first."""
        with self._files() as files:
            for parsed in batch.values():
                files.save(parsed, parsed.chat.turns)
            with writing():
                self._lock_user()
                overtaken = self._find(batch)
                chats = {
                    Chat.mint_id(): each.chat for source, each in batch.items() if source not in overtaken
                }
                if chats:
                    self._insert_chats(chats, files)
        self._report.new_chats += len(chats)
        self._report.new_turns += sum(len(chat.turns) for chat in chats.values())
        return overtaken

    def _insert_chats(self, chats: dict[str, ChatRecord], files: Files) -> None:
        size = sum(turn.size for chat in chats.values() for turn in chat.turns)
        admit_bytes(self._user, size)
        Change.log(self._user.id, [(chat_id, None) for chat_id in chats], grown=size)
        rows = [
            {name: getattr(chat, name) for name in CHAT_COLUMNS}
            | {"id": chat_id, "user_id": self._user.id, "title": title_from(chat.title)}
            for chat_id, chat in chats.items()
        ]
        db.session.connection().execute(insert(Chat), rows)

        ids: Ids = {}
        on_branch = {(chat_id, key) for chat_id, chat in chats.items() for key in _current_branch(chat)}
        insert_turns({chat_id: chat.turns for chat_id, chat in chats.items()}, on_branch, ids)
        end = select(Turn.id).where(Turn.chat_id == Chat.id, Turn.on_branch).order_by(Turn.id.desc()).limit(1)
        rows_changed(update(Chat).where(Chat.id.in_(chats)).values(last_turn_id=end.scalar_subquery()))
        for chat_id, chat in chats.items():
            files.attach(chat_id, chat.turns, ids)

    def _merge(self, chat: Chat, parsed: ParsedChat) -> None:
        if difference := merging.compare(chat, parsed):
            with self._files() as files:
                files.save(parsed, difference.new)
                with writing():
                    branches.lock(chat)
                    if difference := merging.compare(chat, parsed):
                        self._lock_user()
                        admit_bytes(self._user, sum(turn.size for turn in difference.new))
                        merging.apply(chat, parsed, difference)
                        files.attach(chat.id, difference.new, difference.ids)
        self._report.extended_chats += bool(difference)
        self._report.known_chats += not difference
        self._report.new_turns += len(difference.new)
        self._report.extended_turns += len(difference.extended)
        self._report.known_turns += len(parsed.chat.turns) - len(difference.new) - len(difference.extended)

    def _add_notes(self, batch: dict[str, ParsedChat]) -> None:
        noted = {
            source: each for source, each in batch.items() if any(turn.notes for turn in each.chat.turns)
        }
        for source, chat in self._find(noted).items() if noted else ():
            for turn in noted[source].chat.turns:
                if turn.notes and (
                    here := db.session.scalar(select(Turn).filter_by(chat=chat, key=turn.key))
                ):
                    notes_and_settings.add_notes(self._user, turn.notes, self._report, source=here)

    def _lock_user(self) -> None:
        if users.lock(self._user) is None:
            raise UserError(_("The account has been deleted."))
        self._user.repeats_unchecked = True

    @contextmanager
    def _files(self) -> Iterator[Files]:
        """Around one transaction: keeps its files, and then lets other writers have their turn."""
        with Files(self._user).held() as files:
            yield files
        self._report.attachments += files.attached
        self._report.skip(Skip.ATTACHMENT, files.missing)
        time.sleep(GAP_SECONDS)


def _current_branch(chat: ChatRecord) -> Iterator[str]:
    parents = {turn.key: turn.parent for turn in chat.turns}
    key = chat.current
    while key is not None:
        yield key
        key = parents[key]
