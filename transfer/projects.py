"""Imports projects, and takes them back. Whatever the user has decided here stands."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import delete, select

from chat import attachments, bin, project_files, projects
from chat.titles import title_from
from database import FRESH, db, let_others_write, now, rows_changed, writing
from errors import UserError
from models import OWN_SOURCE, ApiToken, Attachment, Chat, ImportItem, Note, Project, Tombstone, User
from transfer import notes_and_settings
from transfer.report import ImportReport, SkipReason
from transfer.schema import AttachmentRecord, ChatRecord, ProjectRecord
from transfer.undo_log import Kind, UndoLog

#: Gives the bytes of a file by its `sha256`, or None if they did not come along.
Fetch = Callable[[str], bytes | None]


class ProjectWriter:
    def __init__(self, undo_log: UndoLog, report: ImportReport) -> None:
        self._undo_log, self._user, self._report = undo_log, undo_log.user, report
        #: By project, the id of this import's one `ImportItem` for it.
        self._items: dict[str, int] = {}

    def id_for(self, chat: ChatRecord) -> str | None:
        """The project of a new chat, made if need be. Call this in the chat's transaction."""
        if (record := chat.project) is None:
            return None
        # Even one that the user has deleted returns, because the chat may have to stay separate.
        project = self._find(record) or self._create(record, chat.title)
        if project and project.binned and not chat.binned_at:
            self.revive(project)
        return project.id if project else None

    def add(self, record: ProjectRecord, fetch: Fetch) -> None:
        """Store a project's own record, which may come before or after its chats."""
        with writing():
            self._undo_log.lock_user()
            project = self._find(record)
            removed = Tombstone.keys(self._user.id, Tombstone.Kind.PROJECT)
            if (project is None or project.binned) and projects.tombstone_key(record.source) in removed:
                self._report.skip(SkipReason.DELETED_PROJECT)
                return
            if (project := project or self._create(record)) is None:
                return
            if project.binned and not record.binned:
                self.revive(project)
            self._fill_in(project, record)
        if record.separate and not (project.separate or project.stays_shared or project.binned):
            projects.update(project, {"separate": "1"})
        here = {(file.name, file.size) for file in project_files.listed(project)}
        for file in record.files:
            self._add_file(project, file, fetch(file.sha256), here, removed)
        if record.separate and project.stays_shared:
            self._report.skip(SkipReason.SHARING, len(record.notes))
        else:
            notes_and_settings.add_notes(self._undo_log, record.notes, self._report, project=project)

    def revive(self, project: Project) -> None:
        """Take a project out of the bin, as this import's."""
        project.binned = False
        self._report.projects += 1
        self._log(project, is_new=True)

    def _find(self, record: ProjectRecord) -> Project | None:
        """One that was imported before, or that was exported from this very account."""
        is_same = Project.source == record.source
        if record.source.startswith(OWN_SOURCE):
            is_same |= Project.id == record.source.removeprefix(OWN_SOURCE)
        return db.session.scalar(
            select(Project).where(Project.user_id == self._user.id, is_same), execution_options=FRESH
        )

    def _create(self, record: ProjectRecord, first_title: str = "") -> Project | None:
        try:
            projects.admit_another(self._user)
        except UserError:
            if record.separate:
                raise
            self._report.skip(SkipReason.PROJECT)
            return None
        # Some apps export only a folder's id.
        name = title_from(record.name) or title_from(
            ": ".join(filter(None, [_("Imported project"), first_title]))
        )
        project = Project(
            user_id=self._user.id, source=record.source, name=name, created_at=record.created_at or now()
        )
        project.separate, project.binned, project.instructions = (
            record.separate,
            record.binned,
            record.instructions,
        )
        db.session.add(project)
        db.session.flush()
        self._report.projects += 1
        self._log(project, is_new=True)
        return project

    def _fill_in(self, project: Project, record: ProjectRecord) -> None:
        before = {"name": project.name, "instructions": project.instructions}
        offered = {"name": title_from(record.name) or project.name, "instructions": record.instructions}
        if not project.edited and offered != before:
            project.name, project.instructions = offered["name"], offered["instructions"]
            self._log(project, before=before)

    def _add_file(
        self,
        project: Project,
        record: AttachmentRecord,
        data: bytes | None,
        here: set[tuple[str, int]],
        removed: set[str],
    ) -> None:
        known_as = (title_from(record.name), len(data or b""))
        if projects.tombstone_key(project.origin, *known_as) in removed:
            self._report.skip(SkipReason.DELETED_PROJECT)
        elif known_as not in here and not (data and self._store_file(project, record.name, data)):
            self._report.skip(SkipReason.ATTACHMENT)

    def _store_file(self, project: Project, name: str, data: bytes) -> bool:
        with suppress(UserError):
            file = attachments.save(self._user, name, data)
            try:
                with writing():
                    self._undo_log.lock_user()
                    if db.session.get(Project, project.id, populate_existing=True) and project_files.adopt(
                        project, file
                    ):
                        self._log(project, file_id=file.id)
                        self._report.attachments += 1
            finally:
                attachments.discard(Attachment.id == file.id)
            let_others_write()
            return True
        return False

    def _log(
        self,
        project: Project,
        *,
        is_new: bool = False,
        before: dict[str, str] | None = None,
        file_id: int | None = None,
    ) -> None:
        item = db.session.get(ImportItem, self._items[project.id]) if project.id in self._items else None
        details: dict[str, Any] = (
            item.details if item else {"project": project.id, "is_new": False, "before": None, "added": []}
        )
        item = item or ImportItem(import_id=self._undo_log.import_id, kind=Kind.PROJECT)
        item.details = details | {
            "is_new": details["is_new"] or is_new,
            "before": details["before"] or before,
            "added": [*details["added"], *filter(None, [file_id])],
        }
        db.session.add(item)
        db.session.flush()
        self._items[project.id] = item.id


def take_back(user: User, item: ImportItem) -> bool:
    """Undo one project's item, once the import's chats are in the bin. False if the project is kept."""
    details, paths, is_undone = item.details, [], True
    with writing():
        User.lock(user.id)
        project = db.session.get(Project, details["project"], populate_existing=True)
        # The same undo may be under way in another request.
        if not rows_changed(delete(ImportItem).filter_by(id=item.id)) or project is None:
            return True
        if details["is_new"]:
            is_undone = project.binned = project.binned or not (project.edited or _is_in_use(project))
        else:
            paths = attachments.remove(Attachment.id.in_(details["added"]))
            if (before := details["before"]) and (is_undone := not project.edited):
                project.name, project.instructions = before["name"], before["instructions"]
    attachments.unlink(paths)
    bin.erase_project_if_empty(user.id, details["project"])
    return is_undone


def _is_in_use(project: Project) -> bool:
    """Whether it holds anything that the undo has left, all of which would be erased with it."""
    held = (
        select(Chat.id).filter_by(project_id=project.id, binned_at=None),
        select(Note.id).filter_by(project_id=project.id),
        select(ApiToken.id).filter_by(project_id=project.id),
    )
    return any(db.session.scalar(rows.limit(1)) for rows in held)
