"""Our own export, whose records are the classes of `transfer.schema`."""

from itertools import accumulate
from typing import Any, TypeVar

from flask_babel import gettext as _

from chat.model_choice import checked_model
from errors import UserError
from transfer.schema import (
    ACCOUNT_FORMAT,
    CHAT_FORMAT,
    FORMAT_VERSION,
    AccountRecord,
    ChatRecord,
    ParsedChat,
    adapter,
    at_rest,
    portable_switches,
)

APP = "Forget-me-not"

T = TypeVar("T")


def recognises(record: dict[str, Any]) -> bool:
    return record.get("format") == CHAT_FORMAT


def read(record: dict[str, Any]) -> ParsedChat:
    chat = _validate(ChatRecord, record)
    try:
        # The model's name goes into a provider's address.
        checked_model(chat.model or "")
    except UserError:
        chat.model = None
    chat.tools_on = portable_switches(chat.tools_on)
    keys: set[str | None] = {None}
    for turn in chat.turns:
        if turn.key in keys or turn.parent not in keys:
            raise ValueError("a turn is repeated, or comes before its parent")
        keys.add(turn.key)
        turn.status = at_rest(turn.status)
    if chat.turns and chat.current not in keys - {None}:
        chat.current = chat.turns[-1].key
    return ParsedChat(chat)


def is_account(record: dict[str, Any]) -> bool:
    return record.get("format") == ACCOUNT_FORMAT


def read_account(record: dict[str, Any]) -> AccountRecord:
    account = _validate(AccountRecord, record)
    # Without these times the list gives the order, so no note is dated after one that follows it.
    earliest = accumulate((note.written_at for note in reversed(account.notes)), min)
    for note, moment in zip(reversed(account.notes), earliest, strict=True):
        note.created_at = note.created_at or moment
    return account


def _validate(shape: type[T], record: dict[str, Any]) -> T:
    if record["version"] > FORMAT_VERSION:
        raise UserError(_("It comes from a newer release of Forget-me-not. Upgrade this one first."))
    value: T = adapter(shape).validate_python(record)
    return value
