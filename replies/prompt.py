"""Puts together what the model is told for one turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import privacy
import recall
import tools
from memory import Question, Window, WindowFile, current_memory
from models import Chat, Note, Turn
from parts import Part, Text, text_of
from providers.base import THINKING_LEVELS, Message, Model, Overflow, Request
from recall.recall_query import RecallQuery
from repeats import withholding
from replies import (
    earlier,
    generated_images,
    given_references,
    memory_outcomes,
    project_files,
    steps,
    tool_prompt,
    window_fitting,
)
from replies.attachment_parts import by_turn, paragraphs_joined
from replies.capacity import Capacity, RequestFit, TokenBudget
from replies.memory_context import MemoryContext, size_of_note
from replies.tool_loop import ToolUse
from tokens import MESSAGE, Tokens, estimate
from tools import web_tool
from tools.address_rule import READ_PAGE, WEB_SEARCH
from tools.base import Caller

ROLE = "You are a helpful assistant. Answer in the language that the user writes in."
CONTINUE = "Continue your last answer exactly where it stopped. Do not repeat it or add a preamble."
# An imported answer may have no question, and services refuse an empty turn.
NO_QUESTION = "(no text)"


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

    def without_tools(self) -> "Prompt":
        """This prompt as a model that takes none was given it."""
        return replace(self, given=self.given | {"lacked_web": True}) if "lacked_web" in self.given else self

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
    scope, instructed = privacy.scope_of(chat), privacy.instructions_for(chat)
    memory = MemoryContext(
        chat.user,
        scope if privacy.uses_memory(chat) else None,
        model.provider.recipient,
        turn.question,
        _previous(window),
        chat_id=chat.id,
        turn_id=turn.id,
    )
    room = TokenBudget(
        capacity or replace(RequestFit.latest(window, model).capacity, tokens=model.context_tokens)
    )

    # The message is sent whatever we estimate: only the model can say that it is too long.
    new_files = tuple(map(WindowFile.of, turn.files_given))
    own_files = window_fitting.own_files(new_files, model, room)
    instructions = estimate(_system(memory, instructed, [])) + MESSAGE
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
    given_notes = room.take_any(notes, size_of_note)
    file_bytes = sum(file.size for file in (*window.files, *own_files))
    of_project = project_files.choose(chat.project_id, model, room, memory.keywords, file_bytes)
    fitted = window_fitting.fit(window, model, room, own_files)
    sources = tool_prompt.earlier_sources(fitted.turn_ids, declared, room)
    before_id = min(fitted.turn_ids, default=turn.id)
    older = partial(earlier.build, turn, window, model, room, before_id=before_id, keywords=memory.keywords)
    memory.gather(room, window=fitted.turn_ids, files={file.id for file in fitted.files}, earlier=older)

    standing = sum(map(size_of_note, given_notes), instructions + of_project.size)
    standing += tool_prompt.size_of_declarations(declared)
    measurement = RequestFit(model.id, room.capacity, standing)
    system = _system(memory, instructed, given_notes)
    if outcome:
        system += f"\n\n{outcome}"
    given = given_references.of_request(turn, written, fitted, given_notes, memory, of_project)
    if chat.uses(web_tool.SWITCH):
        given["lacked_web"] = not any(tool.name in {READ_PAGE, WEB_SEARCH} for tool in declared)
    messages = (
        *of_project.added_to(_messages(turn, fitted, model, memory.earlier.text, memory.recalled, sources)),
        *answer_so_far(answered),
    )
    request = Request(
        model.name, system, messages, _thinking_level(chat), declared, may_call, _runs_code(chat, model)
    )
    joined_ids = tuple(question.turn_id for question in fitted.unanswered)
    has_memory = room.used != without_memory or any(map(window_fitting.can_shrink, own_files))
    return Prompt(
        request,
        given | measurement.as_given(),
        new_files,
        joined_ids,
        chat.version,
        room.used,
        has_memory,
        measurement,
        memory.failed,
    )


def start_embedding(chat: Chat, question: str) -> None:
    """Have the embedding model work on a question while that is being stored, so that `build` waits less."""
    if privacy.uses_memory(chat):
        previous = _previous(current_memory().cached(chat))
        if query := RecallQuery.of(question, chat.id, previous, chat.user.today):
            recall.start_embedding(chat.user, query)


def _runs_code(chat: Chat, model: Model) -> bool:
    return model.runs_code and chat.uses("code")


def _thinking_level(chat: Chat) -> str | None:
    level = chat.thinking or chat.user.thinking
    return level if level in THINKING_LEVELS else None


def _system(memory: MemoryContext, instructions: Sequence[str], notes: Sequence[Note]) -> str:
    return f"{ROLE}\n\n{memory.system_prompt(instructions, notes)}"


def _size_of_message(turn: Turn, files: Sequence[WindowFile], so_far: Sequence[Part]) -> Tokens:
    answer = text_of(so_far)
    texts = [turn.question, answer, CONTINUE] if answer.strip() else [turn.question]
    sizes = [*(estimate(text) + MESSAGE for text in texts), *(file.tokens for file in files)]
    return sum(sizes, tool_prompt.size_of_steps(so_far))


def _previous(window: Window | None) -> tuple[str, str] | None:
    return (window.pairs[-1].questions[-1].text, window.pairs[-1].answer) if window and window.pairs else None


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


def answer_so_far(parts: Sequence[Part]) -> tuple[Message, ...]:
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
