"""What a server is reached with, what it answers, and how that can fail."""

from dataclasses import dataclass, field
from enum import StrEnum

from mcp_servers.definitions import ToolDefinition


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class CallResult:
    text: str
    is_error: bool


@dataclass(frozen=True)
class CallOutcome:
    #: All of the server's tools, as they were listed just before the call.
    tools: list[ToolDefinition]
    #: None if the tool was no longer among them as it had been, and so was not called.
    result: CallResult | None


class McpFault(StrEnum):
    """The values are for the model."""

    UNREACHABLE = "The MCP server cannot be reached."
    UNAUTHORISED = "The MCP server refused this app's token."
    TOKEN_UNREADABLE = "The MCP server's token cannot be read."
    TIMEOUT = "The MCP server did not answer in time. The call may have taken effect."
    CUT = "The connection to the MCP server broke. The call may have taken effect."
    TOO_LARGE = "The MCP server's answer was too large to read. The call may have taken effect."
    GARBLED = "The MCP server's answer made no sense. The call may have taken effect."


class McpError(Exception):
    def __init__(self, fault: McpFault) -> None:
        super().__init__(fault)
        self.fault = fault
