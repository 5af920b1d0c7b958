"""Puts together what the model is told for one turn."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import privacy
import recall
import tools
from about_you import memory_questions, selection
from about_you.memory_questions import MemoryQuestion
from config import BYTES_PER_TOKEN, current_settings
from database import now, release_connection
from memory import Question, WindowFile, current_memory
from models import Chat, Note, Turn
from parts import Part, Text, text_of
from providers.base import THINKING_LEVELS, Message, Model, Overflow, Request
from repeats import withholding
from repeats.tracing import GivenContext
from replies import (
    earlier,
    generated_images,
    memory_outcomes,
    project_files,
    steps,
    tool_prompt,
    window_fitting,
)
from replies.attachment_parts import by_turn, paragraphs_joined
from replies.capacity import Capacity, RequestFit, TokenBudget
from replies.tool_loop import ToolUse
from tokens import MESSAGE, Tokens, estimate
from tools.base import Caller
from tools.memory_tool import turns_shown_in

ROLE = "You are a helpful assistant. Answer in the language that the user writes in."
CONTINUE = "Continue your last answer exactly where it stopped. Do not repeat it or add a preamble."
# An imported answer may have no question, and services refuse an empty turn.
NO_QUESTION = "(no text)"
#: The most of a small model's context that each may take.
ABOUT_SHARE, RECALL_SHARE = 0.15, 0.2
#: With so much of the context free, About you and the chat's earlier turns both get all that they may take.
AMPLE_SHARE = 0.9
ABOUT_INSTRUCTIONS = estimate(selection.INSTRUCTIONS)
RECALL_INSTRUCTIONS = estimate(recall.INSTRUCTIONS)
NOTE_DATE = estimate("- [2026-01-31] \n")

log = logging.getLogger(__name__)


class AnswerSoFar(NamedTuple):
    """Every call among its parts has a result."""

    parts: Sequence[Part] = ()
    tool_use: ToolUse = ToolUse.ALLOWED


NOT_BEGUN = AnswerSoFar()


@dataclass(frozen=True)
class Prompt:
    request: Request
    #: References to everything in the request, never copies: see `replies.what_was_given`.
    given: dict[str, Any]
    #: The turn's own attachments.
    new_files: tuple[WindowFile, ...]
    #: Earlier unanswered questions that share the last message.
    joined_ids: tuple[int, ...]
    #: The chat's version when this was built.
    version: int
    size: Tokens
    #: Whether it holds anything that could make way for the message.
    has_memory: bool
    measurement: RequestFit
    recall_failed: bool

    def after(self, overflow: Overflow) -> Capacity:
        """What to fit the next attempt to, now that this one was too long."""
        return self.measurement.capacity.after(overflow, self.size)

    def measured(self, counted: int | None) -> "Prompt":
        """This prompt, with what the server's count of it has shown, for the next one to go by."""
        measurement = self.measurement.measured(self.size, counted)
        if measurement == self.measurement:
            return self
        return replace(self, measurement=measurement, given=self.given | measurement.as_given())


def build(
    turn: Turn, model: Model, capacity: Capacity | None = None, so_far: AnswerSoFar = NOT_BEGUN
) -> Prompt:
    """The request for a claimed turn. If it already has some answer, the model is asked to go on.

    `capacity` is what an earlier request for it has taught.
    """
    chat = turn.chat
    if chat.user.repeats_unchecked:
        withholding.check_everything(chat.user)
    written = so_far.parts
    in_force = withholding.parts_in_force(turn, written)
    window = current_memory().window_for(turn)
    room = TokenBudget(
        capacity or replace(RequestFit.latest(window, model).capacity, tokens=model.context_tokens)
    )

    # The message is sent whatever we estimate: only the model can say that it is too long.
    new_files = tuple(map(WindowFile.of, turn.files_given))
    own_files = window_fitting.own_files(new_files, model, room)
    scope, instructed = privacy.scope_of(chat), privacy.instructions_for(chat)
    instructions = estimate(_system(chat, instructed, [], "", recalls=False)) + MESSAGE
    outcome = memory_outcomes.outcome(turn)
    room.reserve(instructions + estimate(outcome) + _size_of_message(turn, own_files, in_force))
    without_memory = room.used

    caller = Caller(chat.user_id, model.provider.recipient, chat.id, turn.id)
    may_call = so_far.tool_use is ToolUse.ALLOWED
    is_declared = model.takes_tools and so_far.tool_use is not ToolUse.UNDECLARED
    declared = tool_prompt.declarations(tools.available(caller) if is_declared else (), room)
    answered = tool_prompt.with_results(in_force, caller, room, is_last=not may_call)

    # Each part of memory has what the parts above it have left, so the lowest makes way first.
    notes = [] if chat.private else privacy.notes_in_force(chat.user, scope)
    given_notes = room.take_any(notes, _size_of_note)
    of_project = project_files.choose(turn, window, model, room, own_files)
    fitted = window_fitting.fit(window, model, room, own_files)
    sources = tool_prompt.earlier_sources(fitted.turn_ids, declared, room)
    about, recalled = "", ""
    statements: list[selection.DatedStatement] = []
    quotes: list[recall.Quote] = []
    failures: list[Exception] = []
    recalls, asked = privacy.uses_memory(chat), None
    if recalls:
        with _optional(failures):
            recall.prepare_for(chat.user, turn.question, _previous(fitted))
    before_id = min(fitted.turn_ids, default=turn.id)
    build_older = partial(
        earlier.build, turn, window, model, room, before_id=before_id, previous=_previous(fitted)
    )
    # With room for both, their order changes nothing, so this is done while the message is being embedded.
    older = build_older() if room.left > AMPLE_SHARE * room.capacity.tokens else None
    if recalls:
        with _optional(failures):
            asked = memory_questions.asked_in(turn.question)
            statements, about = _about_you(turn, scope, asked, fitted, model, room)
    older = older or build_older()
    if recalls := recalls and not failures and room.take(RECALL_INSTRUCTIONS):
        with _optional(failures):
            quotes, recalled = _recall(turn, scope, asked, fitted, older, model, room)

    standing = sum(map(_size_of_note, given_notes), instructions + of_project.size)
    standing += tool_prompt.size_of_declarations(declared)
    measurement = RequestFit(model.id, room.capacity, standing)
    system = _system(chat, instructed, given_notes, about, recalls=recalls)
    if outcome:
        system += f"\n\n{outcome}"
    given = {
        "window": fitted.turn_ids,
        "files": [file.id for file in fitted.files],
        "notes": [note.id for note in given_notes],
        "statements": [said.id for said in statements],
        "quotes": [
            [quote.turn_id, quote.source, quote.attachment_id, quote.start, quote.end] for quote in quotes
        ],
        "quote_ranks": [quote.rank for quote in quotes],
        "titles": sorted({quote.title.turn_id for quote in quotes if quote.title}),
        "at": now().isoformat(),
        **measurement.as_given(),
    }
    if older.references:
        given["earlier"] = older.references
    # The text so far may have been written from a file that has since been removed.
    if references := of_project.references or (written and (turn.given or {}).get("project_files")):
        given["project_files"] = references
    if looked_up := turns_shown_in(written):
        given["looked_up"] = looked_up
    if written and turn.given:
        # The text so far may repeat what only the earlier request held.
        before = GivenContext.of(turn.id, chat.id, turn.created_at, turn.given)
        given["notes"] = list(dict.fromkeys([*before.note_ids, *given["notes"]]))
        given["before_continuing"] = sorted(set(before.turn_ids))
        given["statements_before_continuing"] = sorted(set(before.statement_ids))
        given["earlier_before_continuing"] = sorted(set(before.earlier_runs))
        if before.chats or before.is_imported or before.had_files:
            # These name no turns, so anything in the chat counts as shown.
            given["chats"] = sorted({*before.chats, chat.origin})
    messages = (
        *of_project.added_to(_messages(turn, fitted, model, older.text, recalled, sources)),
        *_answer_so_far(answered),
    )
    request = Request(
        model.name, system, messages, _thinking_level(chat), declared, may_call, _runs_code(chat, model)
    )
    joined_ids = tuple(question.turn_id for question in fitted.unanswered)
    has_memory = room.used != without_memory or any(map(window_fitting.can_shrink, own_files))
    return Prompt(
        request,
        given,
        new_files,
        joined_ids,
        chat.version,
        room.used,
        has_memory,
        measurement,
        bool(failures),
    )


@contextmanager
def _optional(failures: list[Exception]) -> Iterator[None]:
    """Around memory from other chats, without which a reply is still worth having."""
    try:
        yield
    except Exception as error:
        log.exception("Recall failed, so a reply goes on without it")
        release_connection()
        failures.append(error)


def _runs_code(chat: Chat, model: Model) -> bool:
    return model.runs_code and chat.uses("code")


def _thinking_level(chat: Chat) -> str | None:
    level = chat.thinking or chat.user.thinking
    return level if level in THINKING_LEVELS else None


def _system(
    chat: Chat, instructions: Sequence[str], given_notes: Sequence[Note], about: str, *, recalls: bool
) -> str:
    """What changes least comes first, which lets the service cache it."""
    parts = [ROLE, recall.INSTRUCTIONS if recalls else "", *instructions]
    if given_notes:
        dated = (
            f"- [{note.written_at.astimezone(chat.user.zone).date()}] {note.text}" for note in given_notes
        )
        parts.append("The user asked you to remember, on these dates:\n" + "\n".join(dated))
    parts.append(about)
    parts.append(f"Today is {now().astimezone(chat.user.zone):%A, %Y-%m-%d}.")
    return "\n\n".join(part for part in parts if part.strip())


def _size_of_message(turn: Turn, files: Sequence[WindowFile], so_far: Sequence[Part]) -> Tokens:
    answer = text_of(so_far)
    texts = [turn.question, answer, CONTINUE] if answer.strip() else [turn.question]
    sizes = [*(estimate(text) + MESSAGE for text in texts), *(file.tokens for file in files)]
    return sum(sizes, tool_prompt.size_of_steps(so_far))


def _size_of_note(note: Note) -> Tokens:
    return estimate(note.text) + NOTE_DATE


def _previous(fitted: window_fitting.FittedWindow) -> tuple[str, str] | None:
    return (fitted.pairs[-1].questions[-1].text, fitted.pairs[-1].answer) if fitted.pairs else None


def _tokens_lent(asked: MemoryQuestion | None) -> int:
    """What recall gives up to About you for "What do you know about me?", which quotes answer poorly."""
    settings = current_settings()
    return min(settings.about_tokens, settings.recall_tokens // 2) if asked is MemoryQuestion.PROFILE else 0


def _about_you(
    turn: Turn,
    scope: privacy.MemoryScope,
    asked: MemoryQuestion | None,
    fitted: window_fitting.FittedWindow,
    model: Model,
    room: TokenBudget,
) -> tuple[list[selection.DatedStatement], str]:
    """The statements that there is room for, and the text that presents them."""
    user = turn.chat.user
    tokens = current_settings().about_tokens + _tokens_lent(asked)
    most_bytes = min(tokens, room.capacity.tokens * ABOUT_SHARE) * BYTES_PER_TOKEN
    while most_bytes > 0 and (
        statements := selection.choose(
            turn,
            _previous(fitted),
            scope=scope,
            provider=model.provider.recipient,
            window=fitted.turn_ids,
            most_bytes=int(most_bytes),
            wants_profile=asked is MemoryQuestion.PROFILE,
        )
    ):
        block = selection.present(statements, user.zone)
        if room.take(size := estimate(block) + ABOUT_INSTRUCTIONS):
            return statements, f"{selection.INSTRUCTIONS}\n{block}"
        most_bytes = len(block.encode()) * min(room.left / room.capacity.cost(size), 0.9)
    return [], ""


def _recall(
    turn: Turn,
    scope: privacy.MemoryScope,
    asked: MemoryQuestion | None,
    fitted: window_fitting.FittedWindow,
    older: earlier.EarlierBlock,
    model: Model,
    room: TokenBudget,
) -> tuple[list[recall.Quote], str]:
    """The quotes that there is room for, and the block that presents them."""
    user = turn.chat.user
    budget = min(current_settings().recall_tokens - _tokens_lent(asked), room.capacity.tokens * RECALL_SHARE)
    while quotes := recall.quotes_for(
        user,
        turn.question,
        scope=scope,
        chat_id=turn.chat_id,
        previous=_previous(fitted),
        window={*fitted.turn_ids, turn.id},
        files={file.id for file in fitted.files},
        held=older.held,
        provider=model.provider.recipient,
        tokens=int(budget),
        looks_back=asked.recap if asked else None,
    ):
        block = recall.present(quotes, user.timezone)
        if room.take(size := estimate(block)):
            return quotes, block
        # Only recall knows which quotes matter least, so it is asked again for fewer bytes.
        share = room.left / room.capacity.cost(size)
        budget = min(budget, len(block.encode()) / BYTES_PER_TOKEN) * min(share, 0.9)
    return [], ""


def _messages(
    turn: Turn, fitted: window_fitting.FittedWindow, model: Model, older: str, *before_question: str
) -> tuple[Message, ...]:
    """Built from whole pairs, so they alternate, and begin and end with the user."""
    asked = [turn.question, *(pair.questions[-1].text for pair in fitted.pairs[-1:])]
    # An image model's own images go in its answers.
    attached = [file for file in fitted.files if not (file.generated and model.makes_images)]
    files = by_turn(attached, {*fitted.turn_ids, turn.id}, asked, runs_code=_runs_code(turn.chat, model))
    messages = []
    answers = generated_images.answers(fitted.pairs, fitted.files, model)
    for pair, answer in zip(fitted.pairs, answers, strict=True):
        messages += [_asking(pair.questions, files), answer]
    messages.append(_asking([*fitted.unanswered, Question.of(turn)], files, *before_question))
    if older:
        messages[0] = Message("user", tuple(paragraphs_joined([Text(older), *messages[0].parts])))
    return tuple(messages)


def _answer_so_far(parts: Sequence[Part]) -> tuple[Message, ...]:
    """A model goes on from the results of its calls by itself, but has to be asked to go on from text."""
    answered = steps.up_to_last_result(parts)
    if text_of(parts[len(answered) :]).strip():
        return Message("model", tuple(parts)), Message.of("user", CONTINUE)
    return (Message("model", answered),) if answered else ()


def _asking(questions: Sequence[Question], files: dict[int, list[Part]], *preface: str) -> Message:
    parts: list[Part] = [*map(Text, preface)]
    for question in questions:
        parts += [*files.get(question.turn_id, ()), Text(question.text)]
    return Message("user", tuple(paragraphs_joined(parts)) or (Text(NO_QUESTION),))
