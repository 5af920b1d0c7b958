"""Reading a form's fields."""

import secrets

from flask import request

from views.routing import LARGEST_ID


def number(text: str) -> int:
    """Reads an id or a count, as the `type` of `request.values.get`."""
    if not 0 <= (value := int(text)) <= LARGEST_ID:
        raise ValueError(text)
    return value


def new_key() -> str:
    """Names one sending of a form, so that a double submit can be told from a second one."""
    return secrets.token_hex(12)


def sent_key() -> str:
    return request.form.get("key") or new_key()


def submitted() -> dict[str, str]:
    """The form's last value for each name, so that a ticked box outvotes the hidden field before it."""
    return {name: values[-1] for name, values in request.form.lists()}
