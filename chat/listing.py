"""A user's chats: finding one, and listing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from itertools import groupby
from typing import Literal

from flask_babel import format_date, get_locale
from flask_babel import gettext as _
from sqlalchemy import Row, bindparam, select, tuple_
from sqlalchemy.orm import joinedload

import privacy
from database import FRESH, by_index, db, now
from models import Chat, User

CHATS_PER_PAGE = 40

_KEPT = select(Chat).filter_by(id=bindparam("chat"), binned_at=None)
_OWNED = _KEPT.filter_by(user_id=bindparam("user"))
_KEPT_WITH_USER = _KEPT.options(joinedload(Chat.user))

Folder = Literal["chats", "archive"]
ChatListRow = Row[str, str, bool, bool, datetime]


@dataclass(frozen=True)
class ChatListPage:
    groups: list[tuple[str, list[ChatListRow]]]
    #: The chat after which the next page begins.
    more_after: str | None

    def has_chat(self, chat_id: str) -> bool:
        return any(row.id == chat_id for _heading, rows in self.groups for row in rows)


def find(user: User, chat_id: str | None) -> Chat | None:
    """One of this user's chats, unless it is in the bin."""
    return db.session.scalar(_OWNED, {"chat": chat_id, "user": user.id})


def find_again(chat_id: str) -> Chat | None:
    """A chat that `find` gave earlier, as it is now."""
    return db.session.scalar(_KEPT_WITH_USER, {"chat": chat_id}, execution_options=FRESH)


def find_anywhere(user: User, chat_id: str) -> Chat | None:
    return db.session.scalar(select(Chat).filter_by(id=chat_id, user_id=user.id))


def find_all(user: User, chat_ids: Sequence[str]) -> Sequence[Chat]:
    """Those of these chats that are the user's, wherever they are. A form names a page of them at most."""
    return db.session.scalars(
        select(Chat).where(privacy.owned_by(user.id), Chat.id.in_(chat_ids[:1000]))
    ).all()


def latest(user: User) -> Chat | None:
    ordinary = select(Chat).filter_by(user_id=user.id, binned_at=None, private=False, archived=False)
    return db.session.scalar(ordinary.order_by(Chat.active_at.desc()).limit(1))


def page(
    user: User, folder: Folder = "chats", after: Chat | None = None, size: int = CHATS_PER_PAGE
) -> ChatListPage:
    """Pinned chats and then the newest, under headings by date in the user's time zone."""
    chats = select(Chat.id, Chat.title, Chat.private, Chat.pinned, Chat.active_at).where(
        Chat.user_id == user.id
    )
    chats = chats.where(Chat.archived == (folder == "archive"), Chat.binned_at.is_(None))
    order = (Chat.pinned, Chat.active_at, Chat.id)
    if after:
        chats = chats.where(tuple_(*order) < (after.pinned, after.active_at, after.id))
    if after and not after.pinned:
        # MariaDB sees no range in a comparison of tuples, so this says the same again.
        chats = chats.filter_by(pinned=False).where(Chat.active_at <= after.active_at)
        chats = by_index(chats, Chat, "ix_chats_user_id_archived_binned_at_pinned_active_at_id")
    rows = db.session.execute(chats.order_by(*(key.desc() for key in order)).limit(size + 1)).all()
    shown, zone, language = rows[:size], user.zone, str(get_locale())
    today = now().astimezone(zone).date()
    periods = groupby(shown, lambda chat: _period(chat.pinned, chat.active_at.astimezone(zone).date(), today))
    groups = [(period, list(entries)) for period, entries in periods]
    # A page that carries on under the last one's heading does not repeat it.
    continued = after and _period(after.pinned, after.active_at.astimezone(zone).date(), today)
    return ChatListPage(
        [("" if period == continued else _heading(period, language), entries) for period, entries in groups],
        shown[-1].id if len(rows) > len(shown) else None,
    )


def _period(pinned: bool, day: date, today: date) -> str | date:
    if pinned:
        return "pinned"
    days = (today - day).days
    periods = ((0, "today"), (1, "yesterday"), (7, "week"), (30, "month"))
    return next((name for most, name in periods if days <= most), day.replace(day=1))


@cache
def _heading(period: str | date, _language: str) -> str:
    if isinstance(period, date):
        # NOTE: a date pattern, not words
        return str(format_date(period, _("MMMM y")))
    headings = {
        "pinned": _("Pinned"),
        "today": _("Today"),
        "yesterday": _("Yesterday"),
        "week": _("Previous 7 days"),
        "month": _("Previous 30 days"),
    }
    return str(headings[period])
