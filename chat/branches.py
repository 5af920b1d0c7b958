"""A chat is a tree of turns, of which one branch is current."""

from collections.abc import Sequence

from flask_babel import gettext as _
from sqlalchemy import func, select, update

from database import FRESH, db, in_batches, rows_changed, writing
from errors import UserError
from models import Chat, Turn

IDS_PER_STATEMENT = 2000


class AlreadyDeleted(UserError):
    def __init__(self) -> None:
        super().__init__(_("This was deleted, perhaps in another tab. Reload the page."), 404)


def lock(chat: Chat) -> None:
    if Chat.lock(chat.id) is None:
        raise AlreadyDeleted


def lock_turn(turn: Turn) -> Chat:
    """Lock a turn's chat and read the turn afresh."""
    chat = Chat.lock(turn.chat_id)
    if chat is None or db.session.get(Turn, turn.id, populate_existing=True) is None:
        raise AlreadyDeleted
    return chat


def versions_of(turn: Turn) -> Sequence[Turn]:
    """This turn and the others in its place: every wording of its question, with every answer."""
    siblings = select(Turn).filter_by(chat_id=turn.chat_id, parent_id=turn.parent_id)
    return db.session.scalars(siblings, execution_options=FRESH).all()


def with_regenerations(turn: Turn) -> Sequence[Turn]:
    """This turn and its other versions that ask the very same question."""
    return [version for version in versions_of(turn) if version.question == turn.question]


def path_down(chat: Chat, turn_id: int) -> list[int]:
    """The ids from a turn to its newest descendant, which is where its branch ends."""
    parents: dict[int, int] = {}
    later = select(Turn.id, Turn.parent_id).where(Turn.chat_id == chat.id, Turn.id > turn_id)
    for child, parent in db.session.execute(later.order_by(Turn.id)):
        if parent is not None and (parent == turn_id or parent in parents):
            parents[child] = parent
    path = [max(parents, default=turn_id)]
    while path[-1] != turn_id:
        path.append(parents[path[-1]])
    return path[::-1]


def count_later(turn: Turn) -> int:
    """How many turns follow this one on the branch that is shown with it."""
    if not turn.on_branch:
        return len(path_down(turn.chat, turn.id)) - 1
    later = select(func.count(Turn.id)).filter_by(chat_id=turn.chat_id, on_branch=True)
    return db.session.scalar(later.where(Turn.id > turn.id)) or 0


def switch_to(turn: Turn) -> None:
    """Make the branch through this version the current one."""
    with writing():
        chat = lock_turn(turn)
        if not turn.on_branch:
            show(chat, turn)


def show(chat: Chat, turn: Turn) -> None:
    """Move a locked chat's current branch to the one that runs from `turn` to its newest descendant."""
    joining = path_down(chat, turn.id)
    chat.last_turn_id = joining[-1]
    fork_id = 0
    for ancestor in chat.lineage(turn.parent_id):
        if ancestor.on_branch:
            fork_id = ancestor.id
            break
        joining.append(ancestor.id)
    past_fork = select(Turn.id).where(Turn.id > fork_id).filter_by(chat_id=chat.id, on_branch=True)
    leaving = db.session.scalars(past_fork).all()
    _mark(leaving, on_branch=False)
    _mark(joining, on_branch=True)
    chat.record_change({*leaving, *joining})


def _mark(ids: Sequence[int], *, on_branch: bool) -> None:
    for some in in_batches(ids, IDS_PER_STATEMENT):
        rows_changed(update(Turn).where(Turn.id.in_(some)).values(on_branch=on_branch))
