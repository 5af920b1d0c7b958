"""Reads one of the user's chats, a portion at a time."""

import re

from flask_babel import lazy_gettext as _

from providers.base import ToolDeclaration
from tools.base import Arguments, CallContext, ToolError, ToolFault, ToolOutput
from tools.memory_tool import MemoryTool, output_of

PORTION_BYTES = 10_000
# One wording for every reason, so that it does not tell whether such a chat exists.
NOTHING_TO_READ = "There is nothing to read there. Use a chat_id that search_memory gave."

_CHAT_ID = re.compile(r"[0-9a-f]{24}")
_POSITION = re.compile(r"([0-9]{1,9}):([0-9]{1,9})")


class ReadChat(MemoryTool):
    declaration = ToolDeclaration(
        "read_chat",
        "Read a chat that search_memory found. A long one comes in portions.",
        {
            "type": "object",
            "properties": {"chat_id": {"type": "string"}, "start": {"type": "string"}},
            "required": ["chat_id"],
        },
    )
    doing, done = _("Reading a past chat"), _("Read a past chat")
    # A chat's id means nothing to a person. The list under the answer names and links what was read.
    shown_argument = ""

    def run(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        from recall import tool_lookups

        chat_id, caller = arguments["chat_id"].strip(), context.caller
        if (position := _POSITION.fullmatch(arguments.get("start") or "0:0")) is None:
            raise ToolError(
                "Leave `start` out, or give the one that a portion named.", ToolFault.BAD_ARGUMENTS
            )
        if not _CHAT_ID.fullmatch(chat_id):
            raise ToolError(NOTHING_TO_READ, ToolFault.EMPTY)
        start = tool_lookups.ChatPosition(*map(int, position.groups()))
        quotes, rest = tool_lookups.read_chat(
            caller.user, caller.scope, caller.recipient, chat_id, start, PORTION_BYTES
        )
        if not quotes:
            raise ToolError(NOTHING_TO_READ, ToolFault.EMPTY)
        more = (
            f'The chat goes on. For the next portion, add start="{rest.turn_id}:{rest.character}".\n'
            if rest
            else ""
        )
        return output_of(quotes, more)
