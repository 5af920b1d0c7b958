"""The tools of the MCP servers that are switched on in a chat."""

from database import db, release_connection
from mcp_servers import client, stored
from mcp_servers.base import McpError, McpFault
from mcp_servers.definitions import ToolDefinition
from models import McpServer
from providers.base import ToolDeclaration
from tools import leak_check
from tools.base import (
    ApprovalNeeded,
    ApprovalReason,
    Arguments,
    CallContext,
    Caller,
    Tool,
    ToolError,
    ToolFault,
    ToolOutput,
)

#: OpenAI refuses a request with more than 128, and ours need room too.
MOST_TOOLS = 120
FAULTS = {
    McpFault.CUT: ToolFault.CUT_OFF,
    McpFault.UNREACHABLE: ToolFault.UNREACHABLE,
    McpFault.TIMEOUT: ToolFault.TIMEOUT,
}
CHANGED = "Nothing was run, because this tool has changed or gone. Check the tools that you have now."


class McpTool(Tool):
    seconds = 60

    def __init__(self, server: McpServer, definition: ToolDefinition) -> None:
        # No row is kept, since the call has a database session of its own.
        self._server_id, self._url, self._definition = server.id, server.url, definition
        self._is_safe = definition.fingerprint in server.safe
        self.declaration = ToolDeclaration(
            definition.declared_name(server.id),
            f"{server.name}: {definition.description or definition.name}"[:1024],
            definition.parameters,
        )

    def needs_approval(self, arguments: Arguments, context: CallContext) -> ApprovalNeeded | None:
        leak = leak_check.approval_for(arguments, self.declaration, context)
        return leak or (None if self._is_safe else ApprovalNeeded(ApprovalReason.NOT_MARKED_SAFE))

    def run(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        server = db.session.get(McpServer, self._server_id, populate_existing=True)
        if server is None or server.url != self._url:
            raise ToolError(CHANGED, ToolFault.UNKNOWN_TOOL)
        known = stored.tools_of(server)
        try:
            endpoint = stored.endpoint_of(server)
            release_connection()
            outcome = client.call_tool(
                endpoint, self._definition, dict(arguments), context.seconds, context.cancellation
            )
        except McpError as error:
            raise ToolError(error.fault, FAULTS.get(error.fault, ToolFault.FAILED)) from None
        if outcome.tools != known:
            stored.keep_tools(self._server_id, self._url, outcome.tools, for_admin=False)
        if outcome.result is None:
            raise ToolError(CHANGED, ToolFault.UNKNOWN_TOOL)
        if outcome.result.is_error:
            raise ToolError(outcome.result.text or "The tool failed, and did not say why.")
        return ToolOutput(outcome.result.text)


def available(caller: Caller) -> list[Tool]:
    servers = stored.switched_on_in(chat) if (chat := caller.chat) else []
    tools = (McpTool(server, definition) for server in servers for definition in stored.tools_of(server))
    # A server can name one tool after another's hash.
    unique: dict[str, Tool] = {tool.declaration.name: tool for tool in tools}
    return list(unique.values())[:MOST_TOOLS]
