"""Lists and calls a server's tools, from code that is not async. Both raise `McpError`.

Each use is one short session, with an event loop on a thread of its own. The SDK is first imported there
too, since that takes most of a second.
"""

from threading import Event
from typing import Any

from background import on_own_thread
from mcp_servers.base import CallOutcome, Endpoint
from mcp_servers.definitions import ToolDefinition


def list_tools(endpoint: Endpoint, seconds: float) -> list[ToolDefinition]:
    def work() -> list[ToolDefinition]:
        from mcp_servers.session import Session

        return Session(endpoint, seconds, Event()).list_tools()

    return on_own_thread(work)


def call_tool(
    endpoint: Endpoint, tool: ToolDefinition, arguments: dict[str, Any], seconds: float, cancelled: Event
) -> CallOutcome:
    def work() -> CallOutcome:
        from mcp_servers.session import Session

        return Session(endpoint, seconds, cancelled).call_tool(tool, arguments)

    return on_own_thread(work)
