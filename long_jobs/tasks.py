"""What each kind of long job does, and how much of it is left.

Each takes its subject's id. It commits in steps that leave everything sound, can be run again from
wherever it stopped, and does nothing if its subject has gone.
"""

from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from accounts import management
from chat import bin, projects
from database import db
from models import Chat, Import, ImportItem, LongJob, Project, Turn, User
from transfer import undoing

# Work is counted in erased turns. These are rough: they decide only what runs in the background, and the bar.
WORK_TO_ERASE_A_CHAT = 50
WORK_TO_CHANGE_A_ROW = 10


class Task(NamedTuple):
    run: Callable[[str], None]
    work_left: Callable[[str], int]


def _count(table: type[Chat | ImportItem], *which: ColumnElement[bool]) -> int:
    return db.session.scalars(select(func.count()).select_from(table).where(*which)).one()


def _work_to_erase(*chats: ColumnElement[bool]) -> int:
    turns = db.session.scalars(select(func.count(Turn.id)).join(Chat).where(*chats)).one()
    return turns + WORK_TO_ERASE_A_CHAT * _count(Chat, *chats)


def _delete_account(user_id: str) -> None:
    if user := db.session.get(User, int(user_id)):
        management.delete_account(user)


def _left_of_account(user_id: str) -> int:
    return _work_to_erase(Chat.user_id == int(user_id))


def _empty_bin(user_id: str) -> None:
    # The user may empty the bin again while this runs.
    while _left_in_bin(user_id):
        bin.empty_expired(Chat.user_id == int(user_id))


def _left_in_bin(user_id: str) -> int:
    return _work_to_erase(Chat.user_id == int(user_id), bin.is_expired())


def _undo_import(import_id: str) -> None:
    if record := db.session.get(Import, int(import_id)):
        undoing.undo(db.session.get_one(User, record.user_id), record)


def _left_of_import(import_id: str) -> int:
    is_pending = ImportItem.kind != ImportItem.Kind.BINNED_CHAT
    return WORK_TO_CHANGE_A_ROW * _count(ImportItem, ImportItem.import_id == int(import_id), is_pending)


def _bin_project(project_id: str) -> None:
    if (project := db.session.get(Project, project_id)) and not project.binned:
        projects.delete_with_chats(project)


def _dissolve_project(project_id: str) -> None:
    if (project := db.session.get(Project, project_id)) and not project.binned:
        projects.delete_keeping_chats(project)


def _left_in_project(project_id: str) -> int:
    return WORK_TO_CHANGE_A_ROW * _count(Chat, Chat.project_id == project_id, Chat.binned_at.is_(None))


TASKS = {
    LongJob.Kind.DELETE_ACCOUNT: Task(_delete_account, _left_of_account),
    LongJob.Kind.EMPTY_BIN: Task(_empty_bin, _left_in_bin),
    LongJob.Kind.UNDO_IMPORT: Task(_undo_import, _left_of_import),
    LongJob.Kind.BIN_PROJECT: Task(_bin_project, _left_in_project),
    LongJob.Kind.DISSOLVE_PROJECT: Task(_dissolve_project, _left_in_project),
}
