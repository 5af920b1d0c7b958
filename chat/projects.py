"""Projects: making, changing and deleting them, and moving chats in and out.

No foreign key keeps a `project_id` valid. Whatever sets one locks the user and then calls `require`, and
a project is erased under the same lock.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime

from flask_babel import gettext as _
from sqlalchemy import Row, bindparam, func, select, tuple_

from about_you import finding
from chat import bin
from chat.allowances import checked_text
from chat.listing import CHATS_PER_PAGE
from chat.titles import title_from
from config import INSTRUCTION_CHARACTERS
from database import FRESH, db, in_batches, let_others_write, writing
from errors import UserError
from models import Chat, Note, Project, Tombstone, User
from privacy import MemoryScope
from repeats import separation, withholding

MOST_PROJECTS = 1000
IN_SIDEBAR = 30

_IN_SIDEBAR = (
    select(Project.id, Project.name)
    .where(Project.user_id == bindparam("user"), ~Project.binned)
    .order_by(Project.created_at.desc(), Project.id)
    .limit(IN_SIDEBAR)
)


def find(user: User, project_id: str | None) -> Project | None:
    """One of this user's projects as it is now, unless it has been deleted."""
    owned = select(Project).filter_by(id=project_id, user_id=user.id, binned=False)
    return db.session.scalar(owned, execution_options=FRESH)


def require(user: User, project_id: str | None) -> None:
    """Refuse a project that is not there. Going on without it could let a separate project's words out."""
    if project_id and find(user, project_id) is None:
        raise UserError(_("That project has been deleted. Choose another, or start a new chat."), 404)


def newest(user: User) -> Sequence[Row[str, str]]:
    return db.session.execute(_IN_SIDEBAR, {"user": user.id}).all()


def by_id(user: User) -> dict[str, Project]:
    """With those in the bin, whose notes are still there."""
    return {project.id: project for project in db.session.scalars(select(Project).filter_by(user_id=user.id))}


def listed(user: User) -> list[Project]:
    kept = (project for project in by_id(user).values() if not project.binned)
    return sorted(kept, key=lambda project: (project.name.casefold(), project.created_at))


def chat_counts(user: User) -> dict[str | None, int]:
    """By project, leaving out the bin."""
    counted = select(Chat.project_id, func.count()).join(Project, Project.id == Chat.project_id)
    own = counted.where(Project.user_id == user.id, Chat.binned_at.is_(None))
    return dict(db.session.execute(own.group_by(Chat.project_id)).all())


def chat_page(project: Project, after: Chat | None) -> tuple[Sequence[Row[str, str, bool, datetime]], bool]:
    """Its chats, the latest first, and whether there are more."""
    chats = select(Chat.id, Chat.title, Chat.archived, Chat.active_at).filter_by(
        project_id=project.id, binned_at=None
    )
    if after:
        chats = chats.where(tuple_(Chat.active_at, Chat.id) < (after.active_at, after.id))
    rows = db.session.execute(
        chats.order_by(Chat.active_at.desc(), Chat.id.desc()).limit(CHATS_PER_PAGE + 1)
    ).all()
    return rows[:CHATS_PER_PAGE], len(rows) > CHATS_PER_PAGE


def admit_another(user: User) -> None:
    if db.session.scalars(select(func.count()).where(Project.user_id == user.id)).one() >= MOST_PROJECTS:
        raise UserError(
            _("You have %(count)d projects, which is the limit. Delete one first.", count=MOST_PROJECTS)
        )


def create(user: User, form: Mapping[str, str]) -> Project:
    project = Project(user_id=user.id, edited=True, **_checked({"name": "", **form}))
    with writing():
        User.lock(user.id)
        admit_another(user)
        db.session.add(project)
    return project


def update(project: Project, form: Mapping[str, str]) -> int:
    """Change what the form names. Returns how many more answers are withheld from models."""
    user, values = project.user, _checked(form)
    if values.get("separate", project.separate) == project.separate:
        _set(project, {name: value for name, value in values.items() if name != "separate"})
        return 0
    if not values["separate"]:
        _set(project, values)
        separation.release_reunited(user)
        return 0
    withheld = withholding.count(user)
    notes = db.session.scalars(select(Note).filter_by(project_id=project.id)).all()
    with separation.around_move(user, _chats_in(project), MemoryScope(project.id), notes):
        _set(project, values)
    return max(withholding.count(user) - withheld, 0)


def move(user: User, chats: Sequence[Chat], project: Project | None) -> int:
    """Put chats in a project, or in none. Returns how many more answers are withheld from models."""
    withheld = withholding.count(user)
    with separation.around_move(user, chats, MemoryScope.of(project)):
        _put(user, chats, project.id if project else None)
    return max(withholding.count(user) - withheld, 0)


def delete_keeping_chats(project: Project) -> None:
    """Its chats and notes stay, in shared memory. Its instructions and files are erased."""
    update(project, {"separate": "0"})
    while chats := _bin_once_empty(project, counting_bin=True):
        _put(project.user, chats, None)
    bin.erase_project_if_empty(project.user_id, project.id)


def delete_with_chats(project: Project) -> tuple[Chat, bin.BinnedChats] | None:
    """It goes to the bin with them, and comes back with any that is restored. Returns one, and the move."""
    moves = []
    while chats := _bin_once_empty(project, counting_bin=False):
        moves.append((chats[0], bin.move_all_to_bin(chats)))
    bin.erase_project_if_empty(project.user_id, project.id)
    return moves[0] if moves else None


def erase_all(user: User) -> None:
    """For an account whose chats have been erased."""
    for project in by_id(user).values():
        with writing():
            project.binned = True
        bin.erase_project_if_empty(user.id, project.id)


def lock(project: Project) -> None:
    User.lock(project.user_id)
    require(project.user, project.id)


def tombstone_key(project_origin: str, *file: object) -> str:
    """Names a project, or with a name and a size one of its files, for `Tombstone`."""
    return Note.key_for(repr((project_origin, *file)))


def _checked(form: Mapping[str, str]) -> dict[str, str | bool]:
    values: dict[str, str | bool] = {}
    if "name" in form:
        if not (name := title_from(form["name"])):
            raise UserError(_("The project has no name. Type one."))
        values["name"] = name
    if "instructions" in form:
        values["instructions"] = checked_text(form["instructions"], INSTRUCTION_CHARACTERS)
    if "separate" in form:
        values["separate"] = form["separate"] == "1"
    return values


def _set(project: Project, values: Mapping[str, str | bool]) -> None:
    with writing():
        lock(project)
        for name, value in {**values, "edited": True}.items():
            setattr(project, name, value)
        if "separate" in values:
            finding.mark_changed(project.user_id, Chat.project_id == project.id)


def _bin_once_empty(project: Project, *, counting_bin: bool) -> Sequence[Chat]:
    """Returns the chats that are in the way, which another tab may add to at any moment."""
    with writing():
        lock(project)
        if not (chats := _chats_in(project, counting_bin=counting_bin)):
            project.binned = True
            Tombstone.leave(project.user_id, Tombstone.Kind.PROJECT, [tombstone_key(project.origin)])
    return chats


def _chats_in(project: Project, *, counting_bin: bool = True) -> Sequence[Chat]:
    chats = select(Chat).filter_by(project_id=project.id)
    return db.session.scalars(
        chats if counting_bin else chats.filter_by(binned_at=None), execution_options=FRESH
    ).all()


def _put(user: User, chats: Sequence[Chat], project_id: str | None) -> None:
    for some in in_batches(sorted(chat.id for chat in chats), bin.CHATS_PER_TRANSACTION):
        with writing():
            locked = bin.lock_all(some)
            User.lock(user.id)
            require(user, project_id)
            for chat in locked:
                if chat.project_id != project_id:
                    chat.project_id = project_id
                    chat.record_change()
            finding.mark_changed(user.id, Chat.id.in_(some))
        let_others_write()
