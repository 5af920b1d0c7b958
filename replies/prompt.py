"""Puts together what the model is told for one turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import privacy
import recall
from database import now
from memory import Attached, Question, current_memory
from models import Chat, Note, Turn
from providers.base import THINKING_LEVELS, Message, Model, Request
from repeats import withholding
from repeats.tracing import Shown
from replies import context
from replies.files import TurnFiles, by_turn

ROLE = "You are a helpful assistant. Answer in the language that the user writes in."
CONTINUE = "Continue your last answer exactly where it stopped. Do not repeat it or add a preamble."
# An imported answer may have no question, and services refuse an empty turn.
NO_QUESTION = "(no text)"


@dataclass(frozen=True)
class Prompt:
    request: Request
    #: References to everything in the request, never copies: see `replies.given`.
    given: dict[str, Any]
    #: The turn's own attachments.
    new_files: tuple[Attached, ...]
    #: Earlier unanswered questions that share the last message.
    joined_ids: tuple[int, ...]
    #: The chat's version when this was built.
    version: int

    @property
    def size(self) -> int:
        return sum(len(message.text.encode()) for message in self.request.messages)


def build(turn: Turn, model: Model) -> Prompt:
    """The request for a claimed turn. If it already has some answer, the model is asked to go on."""
    chat = turn.chat
    if chat.user.repeats_unchecked:
        withholding.check_everything(chat.user)
    given_notes = [] if chat.private else privacy.notes_in_force(chat.user)
    recalls = not chat.private and chat.recall_on and chat.user.recall_on and context.recall_tokens(model) > 0
    system = _system(chat, given_notes, recalls=recalls)
    new_files = tuple(map(Attached.of, turn.files_given))
    fitted = context.fit(
        current_memory().window_for(turn),
        model,
        taken=len(f"{system}{turn.question}{turn.answer}".encode()),
        new_files=new_files,
    )
    quotes = _recall(turn, fitted, model) if recalls else []
    recalled = recall.present(quotes, chat.user.timezone) if quotes else ""
    given = {
        "window": fitted.turn_ids,
        "files": [file.id for file in fitted.files],
        "notes": [note.id for note in given_notes],
        "quotes": [
            [quote.turn_id, quote.source, quote.attachment_id, quote.start, quote.end] for quote in quotes
        ],
        "at": now().isoformat(),
    }
    if turn.answer and turn.given:
        # The text so far may repeat what only the earlier request held.
        earlier = Shown.of(turn.id, chat.id, turn.created_at, turn.given)
        given["before_continuing"] = sorted(set(earlier.turn_ids))
    request = Request(model.name, system, _messages(turn, fitted, recalled), _thinking_level(chat))
    joined_ids = tuple(question.turn_id for question in fitted.unanswered)
    return Prompt(request, given, new_files, joined_ids, chat.version)


def _thinking_level(chat: Chat) -> str | None:
    level = chat.thinking or chat.user.thinking
    return level if level in THINKING_LEVELS else None


def _system(chat: Chat, given_notes: Sequence[Note], *, recalls: bool) -> str:
    """What changes least comes first, which lets the service cache it."""
    parts = [ROLE, recall.INSTRUCTIONS if recalls else "", chat.user.instructions, chat.instructions]
    if given_notes:
        dated = (
            f"- [{note.written_at.astimezone(chat.user.zone).date()}] {note.text}" for note in given_notes
        )
        parts.append("The user asked you to remember, on these dates:\n" + "\n".join(dated))
    parts.append(f"Today is {now().astimezone(chat.user.zone):%A, %Y-%m-%d}.")
    return "\n\n".join(part for part in parts if part.strip())


def _recall(turn: Turn, fitted: context.Context, model: Model) -> list[recall.Quote]:
    previous = fitted.pairs[-1] if fitted.pairs else None
    return recall.quotes_for(
        turn.chat.user,
        turn.question,
        chat_id=turn.chat_id,
        previous=(previous.questions[-1].text, previous.answer) if previous else None,
        window={*fitted.turn_ids, turn.id},
        files={file.id for file in fitted.files},
        provider=model.provider.recipient,
        tokens=context.recall_tokens(model),
    )


def _messages(turn: Turn, fitted: context.Context, recalled: str) -> tuple[Message, ...]:
    """Built from whole pairs, so they alternate, and begin and end with the user."""
    files = by_turn(fitted.files, {*fitted.turn_ids, turn.id})
    messages = []
    for pair in fitted.pairs:
        messages += [_asking(pair.questions, files), Message.of("model", pair.answer)]
    messages.append(_asking([*fitted.unanswered, Question(turn.id, turn.question)], files, recalled))
    if turn.answer.strip():
        messages += [Message.of("model", turn.answer), Message.of("user", CONTINUE)]
    return tuple(messages)


def _asking(questions: Sequence[Question], files: dict[int, TurnFiles], recalled: str = "") -> Message:
    texts, binaries = [recalled], []
    for question in questions:
        if attached := files.get(question.turn_id):
            texts += attached.texts
            binaries += attached.binaries
        texts.append(question.text)
    return Message.of("user", *binaries, "\n\n".join(text for text in texts if text.strip()) or NO_QUESTION)
