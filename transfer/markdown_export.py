"""Writes a turn as Markdown for people to read: its question, its steps in place, and its web sources."""

import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from itertools import groupby
from urllib.parse import quote

from flask_babel import gettext as _

from models import Turn
from parts import (
    Code,
    CodeOutput,
    GeneratedImage,
    Part,
    Text,
    Thought,
    ToolCall,
    ToolResult,
    sources_of,
    text_of,
)
from transfer.markdown import fenced

_URL_MARKS = "%/:?#[]@!$&'()*+,;="


def blocks(turn: Turn, zone: tzinfo) -> Iterator[str]:
    if turn.question or turn.attachments:
        asker = _("From a shared chat") if turn.copied else _("You")
        yield f"## {asker} · {turn.created_at.astimezone(zone):%Y-%m-%d %H:%M}"
        yield from (_("Attached: %(name)s", name=file.name) for file in turn.attachments)
        yield turn.question
    parts = [part for part in turn.parts if not isinstance(part, Thought)]
    if answer := list(filter(None, [*_answer(parts), _sources(parts)])):
        yield f"## {turn.model or _('Answer')}"
        yield from answer
        yield from (_("Attached: %(name)s", name=file.name) for file in turn.generated_images)


def _answer(parts: Sequence[Part]) -> Iterator[str]:
    answered = {part.call_id for part in parts if isinstance(part, ToolResult) and not part.is_error}
    for is_text, run in groupby(parts, lambda part: isinstance(part, Text)):
        if is_text:
            yield text_of(run).strip("\n")
            continue
        for part in run:
            match part:
                case ToolCall(call_id, name, arguments):
                    call = f"{_plain(name)} {_plain(arguments)}"
                    if call_id not in answered:
                        yield "> " + _("Tool, with no result: %(call)s", call=call)
                    else:
                        yield "> " + _("Tool: %(call)s", call=call)
                case Code(text):
                    yield fenced(text, "python")
                case CodeOutput(text) if text.strip():
                    yield fenced(text, "text")
                case GeneratedImage(name):
                    yield _("Image: %(name)s", name=_plain(name))


def _sources(parts: Sequence[Part]) -> str:
    return "\n".join(
        f"- \\[{source.number}\\] [{_plain(source.title or source.url)}](<{quote(source.url, _URL_MARKS)}>)"
        for source in sources_of(parts)
    )


def _plain(text: str) -> str:
    """On one line, and with nothing that a viewer would take for a link, an image or a tag."""
    return re.sub(r"[\\`*_\[\]<>&~$]", r"\\\g<0>", " ".join(text.split()))
