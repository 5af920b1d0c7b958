"""Hands a call's signature to the client, in the field that Google's own OpenAI route uses.

A client that sends it back keeps the model's reasoning. For one that does not, the provider sends the
placeholder that its service asks for. The value is sealed, because its content goes into a request.
"""

from contextlib import suppress
from dataclasses import astuple
from typing import Any

from flask import current_app
from itsdangerous import BadData, URLSafeSerializer

from parts import Signature


def as_extra_content(signature: Signature) -> dict[str, Any]:
    return {"google": {"thought_signature": _serializer().dumps(astuple(signature))}}


def from_extra_content(content: object) -> Signature | None:
    """None unless it is one of ours."""
    match content:
        case {"google": {"thought_signature": str(sealed)}}:
            with suppress(BadData):
                return Signature(*_serializer().loads(sealed))
    return None


def _serializer() -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt="thought_signature")
