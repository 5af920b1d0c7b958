"""What the two web tools have in common."""

from abc import abstractmethod

from sqlalchemy import Text, cast

from models import Turn
from tools.base import Arguments, CallContext, Caller, Tool, ToolError, ToolFault, ToolOutput
from web import errors

SWITCH = "web"
#: Spares loading the parts of the turns that have none.
HAS_WEB_SOURCES = cast(Turn.stored_parts, Text).contains('"url"')
TITLE_CHARACTERS = 150
FAULTS = {
    errors.NotAllowed: ToolFault.NOT_ALLOWED,
    errors.PrivateAddress: ToolFault.PRIVATE_ADDRESS,
    errors.Unreachable: ToolFault.UNREACHABLE,
    errors.TooSlow: ToolFault.TIMEOUT,
    errors.NoText: ToolFault.EMPTY,
}


class WebTool(Tool):
    has_side_effects = False

    @classmethod
    def is_offered(cls, caller: Caller) -> bool:
        return bool((chat := caller.chat) and chat.uses(SWITCH))

    def run(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        try:
            return self.look_up(arguments, context)
        except errors.WebError as error:
            raise ToolError(str(error), FAULTS.get(type(error), ToolFault.FAILED)) from error

    @abstractmethod
    def look_up(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        """`run`, but it may raise `WebError` too."""


def one_line(text: str, characters: int = TITLE_CHARACTERS) -> str:
    """A stranger's text as a label. Without line breaks or direction marks, it cannot pass for another."""
    line = "".join(filter(str.isprintable, " ".join(text[: 4 * characters].split())))
    return line if len(line) <= characters else line[: characters - 1] + "…"
