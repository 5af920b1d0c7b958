"""The `memory` field of a response, which says what the model was given besides the client's messages."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from api.v1.prompt import MemoryUsed
from database import db
from models import Attachment
from parts import Part
from recall.quotes import Quote
from tools.base import Caller
from tools.memory_tool import references_in


def of(used: MemoryUsed, answer: Sequence[Part], caller: Caller) -> dict[str, Any]:
    return {
        "instructions": used.has_instructions,
        "notes": [{"id": note.id, "text": note.text} for note in used.notes],
        "about_you": [
            {"id": said.id, "text": said.text, "said_at": said.at.isoformat()}
            for said in used.context.statements
        ],
        "quotes": list(map(_quote, used.context.quotes)),
        "looked_up": list(map(_quote, _looked_up(answer, caller))),
        "project_files": _files(used.project_file_ids),
        "recall_failed": used.context.failed,
    }


def _looked_up(answer: Sequence[Part], caller: Caller) -> list[Quote]:
    from recall import tool_lookups

    references = references_in(answer)
    return (
        tool_lookups.read_again(caller.user, caller.scope, caller.recipient, references) if references else []
    )


def _quote(quote: Quote) -> dict[str, Any]:
    return {
        "chat_id": quote.chat_id,
        "turn_id": quote.turn_id,
        "source": quote.source,
        "text": quote.text,
        "said_at": quote.said_at.isoformat(),
    }


def _files(ids: Sequence[int]) -> list[dict[str, Any]]:
    named = select(Attachment.id, Attachment.name).where(Attachment.id.in_(ids)).order_by(Attachment.id)
    return [row._asdict() for row in db.session.execute(named)] if ids else []
