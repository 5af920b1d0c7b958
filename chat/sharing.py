"""Making, finding and ending share links."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import contains_eager

import privacy
from chat import branches, shared_turns
from chat.pagination import TURNS
from database import db, let_others_run, rows_changed, writing
from errors import UserError
from models import UNFINISHED, Chat, Share, SharedTurn, SharedValue, Turn, User

LINKS_PER_CHAT = 20
LINKS_PER_PAGE = 50
PUBLIC_LINKS = "public_links"

_WITH_CHAT = select(Share).join(Chat).options(contains_eager(Share.chat))


def last_finished_id(chat: Chat) -> int:
    """Where a link that is made now ends, or 0. An answer that is still being written is left out."""
    finished = (turn.id for turn in chat.lineage(chat.last_turn_id) if turn.status not in UNFINISHED)
    return next(finished, 0)


def refuse_if_private(chat: Chat) -> None:
    if chat.private:
        raise UserError(_("A private chat cannot be shared."), 409)


def preview_digest(chat: Chat, last_id: int) -> str:
    """Of all that a link up to this turn would show now. Take it before reading what the preview shows."""
    return _digest(list(_shared_turn_rows(chat, last_id)))


def create(chat: Chat, last_id: int | None, seen: str | None, *, with_files: bool, public: bool) -> Share:
    """Share the current branch up to the last turn that the owner saw. The same again is the same link.

    `seen` is the `preview_digest` of what they saw.
    """
    refuse_if_private(chat)
    if public and not allows_public():
        raise UserError(
            _("Only people who are signed in can open links here. An admin can change that."), 403
        )
    changed = UserError(_("This chat has just changed. Look at it again, then share it."), 409)
    revision = chat.redraw_revision
    if last_id and not ((last := chat.find_turn(last_id)) and last.on_branch):
        raise changed
    last_file_id = shared_turns.newest_file_id(chat) if with_files else None
    rows = list(_shared_turn_rows(chat, last_id or last_finished_id(chat)))
    if seen and seen != _digest(rows):
        raise changed
    if not rows:
        raise UserError(_("This chat has nothing to share yet."), 409)
    fingerprint = _digest((rows, last_file_id))
    with writing():
        branches.lock(chat)
        if chat.redraw_revision != revision:
            raise changed
        same = select(Share).filter_by(chat_id=chat.id, fingerprint=fingerprint, public=public)
        if existing := db.session.scalar(same):
            return existing
        if (
            db.session.scalars(select(func.count(Share.id)).filter_by(chat_id=chat.id)).one()
            >= LINKS_PER_CHAT
        ):
            raise UserError(
                _("A chat can have %(count)d links. Stop sharing one first.", count=LINKS_PER_CHAT), 409
            )
        share = Share(chat=chat, public=public, last_file_id=last_file_id, fingerprint=fingerprint)
        db.session.add(share)
        db.session.flush()
        db.session.connection().execute(insert(SharedTurn).values(share_id=share.id), rows)
    return share


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _shared_turn_rows(chat: Chat, last_id: int) -> Iterator[dict[str, Any]]:
    title = shared_turns.title_to_share(chat)
    counted = select(Turn.id, privacy.FORGOTTEN_VERSIONS).filter_by(chat_id=chat.id, on_branch=True)
    forgotten_versions = dict(db.session.execute(counted.where(privacy.FORGOTTEN_VERSIONS > 0)).all())
    for position, turn in enumerate(shared_turns.to_share(chat, last_id), start=1):
        yield {
            "position": position,
            "turn_id": turn.position,
            "answer_length": len(turn.answer),
            "answer_digest": shared_turns.digest_of(turn.answer),
            "source_count": len(turn.sources),
            "file_ids": [file.id for file in turn.files],
            "forgotten_versions": forgotten_versions.get(turn.position, 0),
            "title": title.text if title and title.turn_id == turn.position else None,
        }
        if position % TURNS == 0:
            let_others_run()


def find_open(token: str) -> Share | None:
    """The link with this token, if it works now."""
    return db.session.scalar(
        select(Share).join(Chat).join(User).where(Share.token == token, privacy.LINK_IS_OPEN)
    )


def find_owned(user: User, share_id: int) -> Share | None:
    return db.session.scalar(_WITH_CHAT.where(Share.id == share_id, Chat.user_id == user.id))


def of_chat(chat: Chat) -> Sequence[Share]:
    return db.session.scalars(select(Share).filter_by(chat_id=chat.id).order_by(Share.id.desc())).all()


def of_user(user: User, before_id: int | None) -> Sequence[Share]:
    """The newest first, and one more than a page holds."""
    owned = _WITH_CHAT.where(Chat.user_id == user.id).order_by(Share.id.desc()).limit(LINKS_PER_PAGE + 1)
    return db.session.scalars(owned.where(Share.id < before_id) if before_id else owned).all()


def end(share: Share) -> None:
    with writing():
        Chat.lock(share.chat_id)
        rows_changed(delete(Share).filter_by(id=share.id))


def is_public(share: Share) -> bool:
    return share.public and allows_public()


def allows_public() -> bool:
    return db.session.scalar(select(SharedValue.value).filter_by(name=PUBLIC_LINKS)) == "on"


def set_allows_public(allowed: bool) -> None:
    """Either change leaves no link public, so allowing them again opens none that was closed."""
    # Only the same form, sent twice at once, can have added the row meanwhile.
    with suppress(IntegrityError), writing():
        if allowed != allows_public():
            db.session.merge(SharedValue(name=PUBLIC_LINKS, value="on" if allowed else "off"))
            rows_changed(update(Share).filter_by(public=True).values(public=False))
