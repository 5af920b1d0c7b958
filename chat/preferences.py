"""Changing a chat's or a user's settings. A form changes only the settings that it names."""

from collections.abc import Callable, Mapping
from functools import cache
from zoneinfo import available_timezones

from flask_babel import gettext as _

from chat import model_choice, tool_switches
from chat.allowances import checked_text
from chat.branches import lock
from chat.model_choice import checked_model, checked_thinking
from chat.titles import note_rename, title_from
from config import INSTRUCTION_CHARACTERS
from database import writing
from errors import UserError
from models import ChangeScope, Chat, TitleState, Tombstone, User

LANGUAGES = {"en": "English", "zh": "简体中文"}

Readers = Mapping[str, Callable[[str], object]]


def _switch(value: str) -> bool:
    return value == "1"


def _title(text: str) -> str:
    if not (title := title_from(text)):
        raise UserError(_("The title is empty. Type one, then save it."))
    return title


def _language(code: str) -> str | None:
    return code if code in LANGUAGES else None


_timezones = cache(available_timezones)


def _timezone(name: str) -> str:
    if name not in _timezones():
        raise UserError(_("That time zone is not recognised. Check your device's date and time settings."))
    return name


SHARED: Readers = {
    "model": checked_model,
    "thinking": checked_thinking,
    "instructions": lambda text: checked_text(text, INSTRUCTION_CHARACTERS),
    "recall_on": _switch,
}
OF_A_CHAT: Readers = {
    **SHARED,
    "title": _title,
    "pinned": _switch,
    "archived": _switch,
    "whole_chat": _switch,
}
OF_A_USER: Readers = {
    **SHARED,
    "language": _language,
    "timezone": _timezone,
    "memory_on": _switch,
    "recall_across_providers": _switch,
}


def new_chat(user: User, chat_id: str, form: Mapping[str, str]) -> Chat:
    """A chat as the form of its first message asks for it. It is stored only with that message."""
    chat = Chat(id=chat_id, user=user, user_id=user.id, project_id=form.get("project") or None)
    chat.title_state, chat.recall_on = TitleState.WANTED, True
    _apply(chat, {**SHARED, "private": _switch}, form)
    return chat


def update_chat(chat: Chat, form: Mapping[str, str]) -> None:
    with writing():
        lock(chat)
        model_before = chat.model
        changed = _apply(chat, OF_A_CHAT, form)
        switched = tool_switches.apply(chat, tool_switches.chosen_in(form))
        if "title" in form:
            note_rename(chat, is_changed="title" in changed)
        if "model" in changed:
            model_choice.accept_picked(chat, model_before)
        if "recall_on" in changed:
            chat.record_change()
        elif changed & {"whole_chat", "model", "title"}:
            # A change to any turn has the title read again, and not the whole chat.
            chat.record_change([chat.last_turn_id] if chat.last_turn_id else None)
        elif switched or "thinking" in changed:
            chat.record_change(scope=ChangeScope.QUEUE)


def accept_new_recipient(chat: Chat, shown: str | None) -> None:
    with writing():
        lock(chat)
        model_choice.accept_recipient(chat, shown)
        chat.record_change(scope=ChangeScope.QUEUE)


def update_user(user: User, form: Mapping[str, str]) -> None:
    with writing():
        Tombstone.leave(user.id, Tombstone.Kind.SETTING, _apply(user, OF_A_USER, form))
        if "recall_across_providers" in form:
            user.consent_answered = True


def _apply(row: Chat | User, readers: Readers, form: Mapping[str, str]) -> set[str]:
    values = {name: read(form[name]) for name, read in readers.items() if name in form}
    changed = {name for name, value in values.items() if getattr(row, name) != value}
    for name in changed:
        setattr(row, name, values[name])
    return changed
