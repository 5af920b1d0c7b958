"""What the model is told: the client's conversation, whole, and as much memory as there is room for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import privacy
from api.v1 import own_words
from api.v1.conversation import ClientTurn, Conversation, size_of_files
from api.v1.schema import CompletionRequest
from api.v1.stored_chats import is_stored
from database import now
from models import ApiToken, Note
from parts import File, Part, Text, ToolResult
from providers.base import Message, Model, Request
from repeats import withholding
from repeats.tracing import GivenContext
from replies import given_references, project_files, tool_prompt
from replies.attachment_parts import paragraphs_joined
from replies.capacity import Capacity, RequestFit, TokenBudget
from replies.memory_context import MemoryContext, size_of_note
from replies.prompt import NO_QUESTION, AnswerSoFar, Prompt, answer_so_far
from replies.tool_loop import ToolUse
from tokens import IMAGE, MESSAGE, Tokens, estimate
from tools.base import Caller, Tool
from tools.memory_tool import turns_shown_in
from tools.read_chat import ReadChat
from tools.search_memory import SearchMemory


@dataclass(frozen=True)
class MemoryUsed:
    has_instructions: bool
    notes: Sequence[Note]
    context: MemoryContext
    project_file_ids: Sequence[int]


def memory_tools(asked: CompletionRequest, token: ApiToken, caller: Caller) -> list[Tool]:
    """Never beside the client's own tools, which could carry off whatever a planted text had looked up."""
    # Gemini 2.5 refuses functions in a request for JSON.
    if asked.tools or asked.tool_choice == "none" or asked.options.json_format or not privacy.reach_of(token):
        return []
    return [tool for tool in (SearchMemory(), ReadChat()) if tool.is_offered(caller)]


def start_recall(token: ApiToken, conversation: Conversation, model: Model) -> MemoryContext:
    """This sets the embedding model to work on the question. A later call picks up its result."""
    scope = privacy.reach_of(token) if privacy.has_memory(token.user) else None
    last = conversation.history[-1] if conversation.history else None
    previous = (last.asked, last.answered) if last else None
    return MemoryContext(token.user, scope, model.provider.recipient, conversation.current.asked, previous)


def build(
    asked: CompletionRequest,
    conversation: Conversation,
    token: ApiToken,
    caller: Caller,
    model: Model,
    capacity: Capacity | None,
    so_far: AnswerSoFar,
    window: Collection[int],
) -> tuple[Prompt, MemoryUsed]:
    """`window` holds the ids of the stored turns that the conversation repeats."""
    user, scope, current = token.user, privacy.reach_of(token), conversation.current
    if scope and user.repeats_unchecked:
        withholding.check_everything(user)
    memory = start_recall(token, conversation, model)
    standing = [
        scope.instructions(user) if scope else "",
        token.project.instructions if token.project else "",
    ]
    typed = own_words.typed_in(asked, conversation)
    outcome = own_words.outcome(token, typed, is_stored=is_stored(token, asked))
    instructions = [*standing, conversation.instructions, outcome]

    room, own_tools = TokenBudget(capacity or Capacity.assumed(model)), asked.declarations
    room.reserve(estimate(memory.system_prompt(instructions, [])) + _size_of(conversation))
    room.reserve(tool_prompt.size_of_declarations(own_tools) + tool_prompt.size_of_steps(so_far.parts))
    without_memory = room.used

    may_call = so_far.tool_use is ToolUse.ALLOWED and asked.tool_choice != "none"
    is_declared = model.takes_tools and so_far.tool_use is not ToolUse.UNDECLARED
    declared = tool_prompt.declarations(memory_tools(asked, token, caller) if is_declared else (), room)
    looked_up = tool_prompt.with_results(so_far.parts, caller, room, is_last=not may_call)
    notes = room.take_any(privacy.notes_in_force(user, scope), size_of_note) if scope else []
    file_bytes = size_of_files(conversation.files)
    of_project = project_files.choose(token.project_id, model, room, memory.keywords, file_bytes)
    memory.gather(room, window=window)

    earlier = (message for turn in conversation.history for message in (_asking(turn), _answering(turn)))
    messages = (
        *of_project.added_to([*earlier, _asking(current, memory.recalled)]),
        *answer_so_far([*current.answer, *looked_up]),
    )
    request = Request(
        model.name,
        memory.system_prompt(instructions, notes) if scope else conversation.instructions,
        messages,
        asked.reasoning_effort,
        own_tools or declared,
        may_call,
        needs_tools=bool(own_tools),
        must_call=asked.must_call,
        options=asked.options,
    )
    given = {"window": sorted(window), "files": [], **given_references.of_memory(notes, memory)}
    given |= {"project_files": of_project.references, "looked_up": turns_shown_in(so_far.parts)}
    prompt = Prompt(
        request,
        given,
        new_files=(),
        joined_ids=(),
        version=0,
        size=room.used,
        has_memory=room.used != without_memory,
        measurement=RequestFit(model.id, room.capacity, Tokens()),
        recall_failed=memory.failed,
    )
    return prompt, MemoryUsed(any(standing), notes, memory, [file_id for file_id, _ in of_project.references])


def after(prompt: Prompt, earlier: Prompt | None, tokens_spent: int) -> Prompt:
    """For an answer that takes several requests, because the model searched memory."""
    if earlier is None:
        return prompt
    options = prompt.request.options
    if options.max_tokens:
        options = replace(options, max_tokens=max(options.max_tokens - tokens_spent, 1))
    given = given_references.with_earlier_request(prompt.given, GivenContext.of(0, "", now(), earlier.given))
    return replace(prompt, request=replace(prompt.request, options=options), given=given)


def _asking(turn: ClientTurn, preface: str = "") -> Message:
    return Message("user", tuple(paragraphs_joined([Text(preface), *turn.question])) or (Text(NO_QUESTION),))


def _answering(turn: ClientTurn) -> Message:
    return Message("model", tuple(turn.answer))


def _size_of(conversation: Conversation) -> Tokens:
    turns = (*conversation.history, conversation.current)
    parts = [part for turn in turns for part in (*turn.question, *turn.answer)]
    return Tokens.sum([*map(_size_of_part, parts), tool_prompt.size_of_steps(parts)])


def _size_of_part(part: Part) -> Tokens:
    if isinstance(part, Text | ToolResult):
        return estimate(part.text) + MESSAGE
    return IMAGE if isinstance(part, File) else Tokens()
