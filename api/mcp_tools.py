"""The tools that `/mcp` offers, and running one for a token. Their readers know nothing of this app."""

from dataclasses import replace
from itertools import accumulate
from typing import ClassVar, NamedTuple

import privacy
import rate_limits
from about_you import selection
from api.bearer import current_token
from chat import suggestions
from chat.suggestions import MOST_WAITING, SUGGESTION_CHARACTERS, Outcome
from config import BYTES_PER_TOKEN, current_settings
from errors import UserError
from models import ApiToken, User
from parts import ToolCall, ToolResult
from providers.base import ToolDeclaration
from repeats import withholding
from replies import tool_calls, tool_prompt
from replies.memory_context import present_notes
from tools import read_chat, remember, search_memory
from tools.base import Arguments, CallContext, Caller, Tool, ToolError, ToolFault, ToolOutput

#: Clients refuse or cut a result that is much longer.
NOTES_BYTES = 30_000

# They hold no memory: clients keep them for a whole session, in which something may be forgotten.
INSTRUCTIONS = (
    "Forget-me-not is the user's own memory, shared by all their AI tools. Call about_you once at the start "
    "of a conversation, to learn who they are and how they want answers. Call search_memory when they refer "
    "to something that was discussed or decided elsewhere. Call remember when they ask you to remember "
    "something."
)
NO_MEMORY = (
    "This token was made with no memory, so nothing can be read or remembered through it. Tell the user: "
    "they can make one with memory on their account page in Forget-me-not."
)
TURNED_OFF = "This part of memory is turned off, on the user's Memory page in Forget-me-not or by its admin."
NOTHING_KNOWN = "Nothing is remembered about the user yet."


class Result(NamedTuple):
    text: str
    is_error: bool = False


class AboutYou(Tool):
    declaration = ToolDeclaration(
        "about_you",
        "Read what the user wants every AI to know about them, in their own words: their instructions, what "
        "they asked to have remembered, and their work, tools, tastes and needs. Call it once, at the start "
        "of a conversation.",
        {"type": "object", "properties": {}},
    )
    has_side_effects = False

    @classmethod
    def is_offered(cls, caller: Caller) -> bool:
        return caller.user.memory_on

    def run(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        user, scope, project = context.caller.user, context.caller.scope, current_token().project
        instructed = (project.instructions if project else scope.instructions(user)).strip()
        parts = [
            instructed and f"The user's instructions:\n{instructed}",
            *_notes(user, scope),
            _statements(user, scope) if privacy.has_memory(user) else "",
        ]
        return ToolOutput("\n\n".join(filter(None, parts)) or NOTHING_KNOWN)


class SearchMemory(search_memory.SearchMemory):
    declaration = replace(
        search_memory.SearchMemory.declaration,
        description="Search the user's past chats with other AIs, and the files in them, by words and by "
        "meaning. Returns dated quotes, each marked User, AI or Document, with its chat_id. `since` and "
        "`until` are YYYY-MM-DD, inclusive. With dates alone, lists that period's chats.",
    )


class Remember(Tool):
    """A program's words cannot be checked against the user's, as a model's are in a chat."""

    declaration = replace(
        remember.Remember.declaration,
        description="Suggest one lasting fact or preference for the user's memory, when they want that. "
        "Write one sentence that stands alone, in their language and as they would say it. It is used only "
        "after they accept it in Forget-me-not. Never send passwords or keys.",
    )
    WAITING = "Suggested, but not remembered yet. Tell the user to accept it on Forget-me-not's Memory page."
    KNOWN = "That is already in the user's memory."
    REFUSALS: ClassVar = {
        Outcome.ALREADY_DECIDED: "The user has already decided on that. Do not suggest it again.",
        Outcome.EMPTY: "`text` is empty.",
        Outcome.TOO_LONG: f"That is over {SUGGESTION_CHARACTERS} characters. Keep to a sentence or two.",
        Outcome.TOO_MANY: f"{MOST_WAITING} suggestions are already waiting. Tell the user to accept or "
        "dismiss them on Forget-me-not's Memory page.",
        Outcome.REVOKED: "This token has been revoked.",
    }

    @classmethod
    def is_offered(cls, caller: Caller) -> bool:
        return caller.user.memory_on

    def run(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        outcome = suggestions.add(current_token(), arguments["text"])
        if refusal := self.REFUSALS.get(outcome):
            raise ToolError(f"Not suggested. {refusal}", ToolFault.NOT_ALLOWED)
        return ToolOutput(self.WAITING if outcome is Outcome.WAITING else self.KNOWN)


TOOLS: dict[str, Tool] = {
    tool.declaration.name: tool for tool in (AboutYou(), SearchMemory(), read_chat.ReadChat(), Remember())
}


def instructions(token: ApiToken) -> str:
    return INSTRUCTIONS if privacy.reach_of(token) else NO_MEMORY


def run(token: ApiToken, call: ToolCall) -> Result:
    """A refusal is a result, which the model reads. An HTTP error would only tell it that we are broken."""
    if (reach := privacy.reach_of(token)) is None:
        return Result(NO_MEMORY, is_error=True)
    tool, caller = TOOLS[call.name], Caller(token.user_id, privacy.MCP_CLIENT, reach=reach)
    if not tool.is_offered(caller):
        return Result(TURNED_OFF, is_error=True)
    try:
        _count_call(token.user)
        if token.user.repeats_unchecked:
            withholding.check_everything(token.user)
        output = tool.run(tool_calls.checked_arguments(call, tool), CallContext(caller, call))
    except ToolError as error:
        return Result(str(error), is_error=error.fault is not ToolFault.EMPTY)
    except UserError as error:
        return Result(str(error), is_error=True)
    if output.references is None:
        return Result(output.text)
    quoted = ToolResult(call.id, call.name, output.text, references=output.references)
    return Result(tool_prompt.as_data(tool.text_for_model(quoted, caller)))


def _count_call(user: User) -> None:
    def message(wait: str) -> str:
        return f"The limit is {most} calls a minute. Call again in {wait}."

    if most := current_settings().mcp_calls_per_minute:
        rate_limits.spend([rate_limits.Limit(f"mcp:{user.id}", most, 60, message)])


def _notes(user: User, scope: privacy.MemoryScope) -> list[str]:
    """The newest that fit, and word of any others."""
    notes = privacy.notes_in_force(user, scope)
    sizes = accumulate(len(note.text.encode()) for note in reversed(notes))
    left_out = sum(size > NOTES_BYTES for size in sizes)
    return [
        present_notes(notes[left_out:], user),
        f"{left_out} older ones are left out, for want of room." if left_out else "",
    ]


def _statements(user: User, scope: privacy.MemoryScope) -> str:
    room = current_settings().about_tokens * BYTES_PER_TOKEN
    statements = room and selection.choose(
        user, None, scope=scope, provider=privacy.MCP_CLIENT, turn_id=None, window=(), most_bytes=room
    )
    return f"{selection.INSTRUCTIONS}\n{selection.present(statements, user.zone)}" if statements else ""
