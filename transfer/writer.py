"""The one place where imported chats are stored. Each is written whole, in a single transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from flask_babel import gettext as _
from sqlalchemy import insert, select, update

from chat import bin, branches
from chat.allowances import admit_bytes
from chat.titles import title_from
from database import FRESH, OUTAGES, db, let_others_write, now, rows_changed, writing
from errors import UserError
from models import OWN_SOURCE, Change, Chat, Project, Turn, User
from repeats import removed_items, separation, withholding
from transfer import answer_parts, merging, notes_and_settings, saved_prompts, statements, undoing
from transfer.bulk_insert import CHAT_COLUMNS, Ids, StagedFiles, insert_turns
from transfer.projects import Fetch, ProjectWriter
from transfer.removals import RemovedQuestions
from transfer.report import ImportAborted, ImportReport, SkipReason
from transfer.schema import TURN_BYTES, AccountRecord, ChatRecord, ParsedChat, ProjectRecord, TurnRecord
from transfer.undo_log import UndoLog

# Small chats share a transaction up to these sizes, which take a few hundredths of a second.
BATCH_TURNS = 400
BATCH_BYTES = 1_000_000


class ChatWriter:
    def __init__(self, user: User, report: ImportReport, import_id: int) -> None:
        self.user = user
        self.report = report
        self._undo_log = UndoLog(user, import_id)
        self._projects = ProjectWriter(self._undo_log, report)
        separate = select(Project.id).filter_by(user_id=user.id, separate=True)
        self._had_separate_projects = db.session.scalar(separate.limit(1)) is not None
        self._batch: dict[str, ParsedChat] = {}
        self._turns = self._bytes = 0
        #: The turns that were left out because the user had deleted them.
        self._deleted: list[removed_items.RemovedItem] = []

    def add(self, parsed: ParsedChat) -> None:
        """Store a chat, by the next `flush` at the latest. Raises `ImportAborted` if none can be stored."""
        self.report.skip(SkipReason.HIDDEN, parsed.hidden)
        for turn in parsed.chat.turns:
            turn.parts = answer_parts.checked(turn)
        sizes = [turn.size for turn in parsed.chat.turns]
        if not sizes or max(sizes) > TURN_BYTES:
            self.report.skip(SkipReason.TOO_LARGE if sizes else SkipReason.EMPTY)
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
        with _aborting_on_failure():
            known = self._find(batch)
            for source in [source for source, chat in known.items() if _has_expired(chat)]:
                bin.erase(known.pop(source))
            if new := {source: parsed for source, parsed in batch.items() if source not in known}:
                known |= self._insert(new)
            for source, chat in known.items():
                self._merge(chat, batch[source])
            self._add_notes(batch)

    def add_account(self, account: AccountRecord, fetch: Fetch) -> None:
        with _aborting_on_failure():
            notes_and_settings.adopt_settings(self._undo_log, account.settings, self.report)
            notes_and_settings.add_notes(self._undo_log, account.notes, self.report)
            saved_prompts.add_all(self._undo_log, account.saved_prompts, self.report)
        for project in account.projects:
            self.add_project(project, fetch)

    def add_project(self, project: ProjectRecord, fetch: Fetch) -> None:
        with _aborting_on_failure():
            self._projects.add(project, fetch)

    def withhold_repeats(self) -> None:
        """Withhold the imported answers that repeat something forgotten, deleted, in the bin or separate."""
        if self._deleted or self.user.repeats_unchecked:
            withholding.check_everything(self.user, self._deleted)
        # An export's own projects and withheld answers agree with each other, but may not with those here.
        if self._had_separate_projects and (self.report.new_turns or self.report.extended_turns):
            separation.check_everything(self.user)

    @cached_property
    def _removed(self) -> RemovedQuestions:
        return RemovedQuestions(self.user)

    def _find(self, batch: dict[str, ParsedChat]) -> dict[str, Chat]:
        """The chats that were imported before, or that were exported from this very account."""
        mine = select(Chat).where(Chat.user_id == self.user.id).execution_options(**FRESH)
        found = {str(chat.source): chat for chat in db.session.scalars(mine.where(Chat.source.in_(batch)))}
        if ids := [source.removeprefix(OWN_SOURCE) for source in batch if source.startswith(OWN_SOURCE)]:
            found |= {OWN_SOURCE + chat.id: chat for chat in db.session.scalars(mine.where(Chat.id.in_(ids)))}
        return found

    def _insert(self, batch: dict[str, ParsedChat]) -> dict[str, Chat]:
        """Store new chats. Returns any that another import has stored first."""
        with self._files() as files:
            for parsed in batch.values():
                self._removed.forget_in(parsed.chat)
                files.save(parsed, parsed.chat.turns)
                statements.find_in(parsed.chat, parsed.chat.turns)
            with writing():
                self._undo_log.lock_user()
                overtaken = self._find(batch)
                chats = {
                    Chat.new_id(): each.chat for source, each in batch.items() if source not in overtaken
                }
                if chats:
                    self._insert_chats(chats, files)
        self.report.new_chats += len(chats)
        self.report.new_turns += sum(len(chat.turns) for chat in chats.values())
        return overtaken

    def _insert_chats(self, chats: dict[str, ChatRecord], files: StagedFiles) -> None:
        size = sum(turn.size for chat in chats.values() for turn in chat.turns)
        admit_bytes(self.user, size)
        Change.log(self.user.id, [(chat_id, None) for chat_id in chats], grown=size)
        rows = [
            {name: getattr(chat, name) for name in CHAT_COLUMNS}
            | {"id": chat_id, "user_id": self.user.id, "title": title_from(chat.title)}
            | {"project_id": self._projects.id_for(chat)}
            # Its days in the bin begin again, or it could be erased before the user has seen it.
            | {"binned_at": chat.binned_at and now()}
            for chat_id, chat in chats.items()
        ]
        db.session.connection().execute(insert(Chat), rows)

        ids: Ids = {}
        on_branch = {(chat_id, key) for chat_id, chat in chats.items() for key in _current_branch(chat)}
        insert_turns(self.user.id, {chat_id: chat.turns for chat_id, chat in chats.items()}, on_branch, ids)
        end = select(Turn.id).where(Turn.chat_id == Chat.id, Turn.on_branch).order_by(Turn.id.desc()).limit(1)
        rows_changed(update(Chat).where(Chat.id.in_(chats)).values(last_turn_id=end.scalar_subquery()))
        for chat_id, chat in chats.items():
            if chat.project and chat.project.separate:
                stored = db.session.get_one(Chat, chat_id)
                stored.recall_on &= not merging.is_separate_only_there(stored, chat)
            files.attach(chat_id, chat.turns, ids)
            merging.remember_deleted(self.user.id, chat_id, chat)
        self._undo_log.new_chats(
            {
                chat_id: ([(ids[chat_id, turn.key], turn.size) for turn in chat.turns], chat.instructions)
                for chat_id, chat in chats.items()
            }
        )

    def _merge(self, chat: Chat, parsed: ParsedChat) -> None:
        binned_project = project if (project := chat.project) and project.binned else None
        restored = bool(chat.binned_at and not parsed.chat.binned_at) and undoing.take_out_of_bin(
            self._undo_log, chat
        )
        if restored and binned_project:
            with writing():
                self._undo_log.lock_user()
                self._projects.revive(binned_project)
        difference, gained = merging.compare(chat, parsed), False
        if difference.new or difference.extended or difference.lacking or parsed.chat.deleted:
            with self._files() as files:
                files.save(parsed, difference.new + difference.lacking)
                statements.find_in(parsed.chat, difference.new)
                with writing():
                    branches.lock(chat)
                    self._undo_log.lock_user()
                    difference = merging.compare(chat, parsed)
                    if gained := difference.adds_anything(files):
                        admit_bytes(self.user, sum(turn.size for turn in difference.new))
                        merging.apply(self._undo_log, chat, parsed, difference, files)
                    merging.remember_deleted(self.user.id, chat.id, parsed.chat)

        self._deleted += (
            removed_items.of_deleted_turn(chat, turn.key, turn.created_at, (turn.question, turn.answer))
            for turn in difference.deleted
        )

        report, offered = self.report, len(parsed.chat.turns) - len(difference.deleted)
        report.skip(SkipReason.DELETED, len(difference.deleted))
        if restored:
            report.new_chats += 1
            report.new_turns += offered
            return
        report.extended_chats += gained
        report.known_chats += not gained
        report.new_turns += len(difference.new)
        report.extended_turns += len(difference.extended)
        report.known_turns += offered - len(difference.new) - len(difference.extended)

    def _add_notes(self, batch: dict[str, ParsedChat]) -> None:
        noted = {
            source: each for source, each in batch.items() if any(turn.notes for turn in each.chat.turns)
        }
        for source, chat in self._find(noted).items() if noted else ():
            record = noted[source].chat
            takes_no_notes = chat.private or merging.is_separate_only_there(chat, record)
            for turn in (turn for turn in record.turns if turn.notes):
                here = db.session.scalar(
                    select(Turn).filter_by(chat=chat, key=turn.key), execution_options=FRESH
                )
                if here is None:
                    self.report.skip(SkipReason.DELETED, len(turn.notes))
                elif takes_no_notes or _rests_only_there(record, turn, here):
                    self.report.skip(SkipReason.SHARING, len(turn.notes))
                else:
                    notes_and_settings.add_notes(
                        self._undo_log, turn.notes, self.report, here.id, chat.project
                    )

    @contextmanager
    def _files(self) -> Iterator[StagedFiles]:
        """Around one transaction: keeps its files, and then lets other writers have their turn."""
        with StagedFiles(self.user).held() as files:
            yield files
        self.report.attachments += files.attached
        self.report.skip(SkipReason.ATTACHMENT, files.missing)
        let_others_write()


@contextmanager
def _aborting_on_failure() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise ImportAborted(str(error)) from error
    except (*OUTAGES, OSError) as error:
        message = _("The database is busy or unreachable, or the disk is full. Import the file again later.")
        raise ImportAborted(message) from error


def _has_expired(chat: Chat) -> bool:
    """Whether it only awaits the next clean-up, and so does not count as being here."""
    return chat.binned_at is not None and (now() - chat.binned_at).days >= bin.BIN_DAYS


def _rests_only_there(chat: ChatRecord, turn: TurnRecord, here: Turn) -> bool:
    """Whether a note that the export keeps from models would be given to them here."""
    return bool(turn.forgotten or chat.binned_at) and not (here.forgotten or here.chat.binned_at)


def _current_branch(chat: ChatRecord) -> Iterator[str]:
    parents = {turn.key: turn.parent for turn in chat.turns}
    key = chat.current
    while key is not None:
        yield key
        key = parents[key]
