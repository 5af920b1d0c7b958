"""Adding files to a project, and removing them. `replies.project_files` gives them to the model."""

import filecmp
from collections.abc import Sequence
from typing import IO

from flask_babel import gettext as _
from sqlalchemy import select

from background import off_loop
from chat import attachments, projects
from database import FRESH, db, empty_journal, writing
from errors import UserError
from models import Attachment, Project, Tombstone

MOST_FILES = 500


def listed(project: Project) -> Sequence[Attachment]:
    files = select(Attachment).filter_by(project_id=project.id).order_by(Attachment.id)
    return db.session.scalars(files, execution_options=FRESH).all()


def add(project: Project, name: str, upload: IO[bytes]) -> None:
    """A file that is there already, by its name and its bytes, is not added again."""
    file = attachments.receive(project.user, name, upload)
    try:
        with writing():
            projects.lock(project)
            project.edited |= adopt(project, file)
    finally:
        attachments.discard(Attachment.id == file.id)


def adopt(project: Project, file: Attachment) -> bool:
    """Put an unsent file in a locked project. False if it has the same file already."""
    files = select(Attachment).filter_by(project_id=project.id)
    twins = db.session.scalars(files.filter_by(name=file.name, size=file.size)).all()
    if any(twin.path.exists() and off_loop(filecmp.cmp, twin.path, file.path, False) for twin in twins):
        return False
    if db.session.scalar(files.with_only_columns(Attachment.id).offset(MOST_FILES - 1).limit(1)):
        raise UserError(_("A project can hold %(count)d files. Remove some first.", count=MOST_FILES), 413)
    file.project_id = project.id
    return True


def find(project: Project, file_id: int) -> Attachment | None:
    return db.session.scalar(select(Attachment).filter_by(id=file_id, project_id=project.id))


def remove(project: Project, file: Attachment) -> None:
    key = projects.tombstone_key(project.origin, file.name, file.size)
    with writing():
        projects.lock(project)
        Tombstone.leave(project.user_id, Tombstone.Kind.PROJECT, [key])
        paths = attachments.remove(Attachment.id == file.id)
    attachments.unlink(paths)
    empty_journal()
