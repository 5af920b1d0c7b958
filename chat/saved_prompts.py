"""Saved prompts: texts that a user can put in the message box. No model sees one until it is sent."""

from collections.abc import Sequence

from flask_babel import gettext as _
from sqlalchemy import select

from chat.allowances import checked_text
from database import FRESH, db, empty_journal, writing
from errors import UserError
from models import LABEL_CHARACTERS, SavedPrompt, Tombstone, User

TEXT_CHARACTERS = 10_000
MOST_PROMPTS = 200


def listed(user: User) -> Sequence[SavedPrompt]:
    """In the order of their names."""
    owned = db.session.scalars(select(SavedPrompt).filter_by(user_id=user.id), execution_options=FRESH)
    return sorted(owned, key=lambda prompt: (prompt.name.casefold(), prompt.id))


def find(user: User, prompt_id: int) -> SavedPrompt | None:
    owned = select(SavedPrompt).filter_by(id=prompt_id, user_id=user.id)
    return db.session.scalar(owned, execution_options=FRESH)


def add(user: User, name: str, text: str) -> SavedPrompt | None:
    """Returns the new prompt, or None if the user already had the same one."""
    name, text = checked(name, text)
    with writing():
        User.lock(user.id)
        owned = listed(user)
        if any((prompt.name, prompt.text) == (name, text) for prompt in owned):
            return None
        if len(owned) >= MOST_PROMPTS:
            raise UserError(
                _("You have %(count)d saved prompts, which is the limit. Delete one first.", count=len(owned))
            )
        db.session.add(prompt := SavedPrompt(user_id=user.id, name=name, text=text))
        db.session.flush()
    return prompt


def edit(user: User, prompt_id: int, seen_key: str | None, name: str, text: str) -> bool:
    """Returns False if the prompt no longer had `seen_key`, and so this wording was saved beside it."""
    name, text = checked(name, text)
    with writing():
        User.lock(user.id)
        prompt = find(user, prompt_id)
        if prompt and (prompt.name, prompt.text) == (name, text):
            return True
        if prompt is None or seen_key not in {None, prompt.key}:
            add(user, name, text)
            return False
        Tombstone.leave(user.id, Tombstone.Kind.SAVED_PROMPT, [prompt.key])
        prompt.name, prompt.text = name, text
    return True


def delete(user: User, prompt_id: int) -> None:
    with writing():
        User.lock(user.id)
        if prompt := find(user, prompt_id):
            Tombstone.leave(user.id, Tombstone.Kind.SAVED_PROMPT, [prompt.key])
            db.session.delete(prompt)
    empty_journal()


def checked(name: str, text: str) -> tuple[str, str]:
    """The text keeps any space or line break at its end, after which the user goes on typing."""
    name = " ".join(name.split()).lstrip("/ ")
    if not name or not text.strip():
        raise UserError(_("A saved prompt needs both a name and some text."))
    return checked_text(name, LABEL_CHARACTERS), checked_text(text, TEXT_CHARACTERS)
