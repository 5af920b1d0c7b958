"""The tokens with which a user's programs use the API. `privacy.reach_of` says what each may read."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from flask_babel import gettext as _
from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.orm import contains_eager, joinedload

from accounts import secret_tokens
from chat import projects
from chat.allowances import checked_text
from database import FRESH, OUTAGES, db, now, rows_changed, writing
from errors import UserError
from models import LABEL_CHARACTERS, ApiToken, Project, Reach, User

#: It tells people, and programs that scan for leaked secrets, what this is.
PREFIX = "fmn_"
MOST_TOKENS = 50
USE_PRECISION = timedelta(minutes=10)

_LIVE = (
    select(ApiToken)
    .join(ApiToken.user)
    .outerjoin(ApiToken.project)
    .options(contains_eager(ApiToken.user), contains_eager(ApiToken.project))
    .where(~User.disabled, ApiToken.project_id.is_(None) | ~Project.binned)
)
_BY_DIGEST = _LIVE.where(ApiToken.token_hash == bindparam("digest"))
_BY_ID = _LIVE.where(ApiToken.id == bindparam("token"))


def create(user: User, label: str, reach: str = Reach.ALL, *, stores_chats: bool = False) -> str:
    """Returns the secret, which is not stored. `reach` is "none", "all" or the id of a project."""
    label = checked_text(" ".join(label.split()), LABEL_CHARACTERS)
    if not label or not label.isprintable():
        raise UserError(_("Name the token after the program that will use it."))
    secret = PREFIX + secret_tokens.generate()
    token = ApiToken(label=label, token_hash=secret_tokens.digest(secret), stores_chats=stores_chats)
    with writing():
        if not User.lock(user.id) or user.disabled:
            raise UserError(_("This account is disabled. Ask an admin to enable it."), 403)
        if len(of(user)) >= MOST_TOKENS:
            raise UserError(
                _("You have %(count)d tokens, which is the limit. Revoke one first.", count=MOST_TOKENS)
            )
        if reach in {Reach.NONE, Reach.ALL}:
            token.reach = Reach(reach)
        elif project := projects.find(user, reach):
            token.reach, token.project_id = Reach.PROJECT, project.id
        else:
            raise UserError(_("That project has been deleted. Choose another."))
        token.user_id = user.id
        db.session.add(token)
    return secret


def find(secret: str) -> ApiToken | None:
    """The token, with its user and project, in one query. None while its project is in the bin."""
    return db.session.scalar(_BY_DIGEST, {"digest": secret_tokens.digest(secret)})


def find_again(token_id: int) -> ApiToken | None:
    """As it is now, unless it has ended since it was found."""
    return db.session.scalar(_BY_ID, {"token": token_id}, execution_options=FRESH)


def mark_used(token: ApiToken) -> None:
    """Record its use, at most once in a while."""
    if token.used_at and now() - token.used_at < USE_PRECISION:
        return
    with suppress(*OUTAGES), writing():
        rows_changed(update(ApiToken).filter_by(id=token.id).values(used_at=now()))


def of(user: User) -> Sequence[ApiToken]:
    """Newest first."""
    owned = select(ApiToken).filter_by(user_id=user.id).options(joinedload(ApiToken.project))
    return db.session.scalars(owned.order_by(ApiToken.id.desc()), execution_options=FRESH).all()


def revoke(user: User, token_id: int) -> bool:
    """Returns whether the user had such a token."""
    with writing():
        return rows_changed(delete(ApiToken).filter_by(id=token_id, user_id=user.id)) > 0


def revoke_all(user: User) -> None:
    """For a locked account whose owner is shut out, or that someone else may have got into."""
    rows_changed(delete(ApiToken).filter_by(user_id=user.id))
