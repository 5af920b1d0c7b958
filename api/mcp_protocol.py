"""Answers one MCP request through the official SDK, in any revision of the protocol that it speaks."""

import json
from typing import NamedTuple

import anyio
import httpx2
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from api.mcp_tools import TOOLS, AboutYou, Result
from parts import ToolCall

#: Every client lets its model call tools, and some also let their user attach a resource.
ABOUT_YOU = types.Resource(
    uri="forgetmenot://about-you",
    name="about-you",
    title="About you",
    description="What Forget-me-not remembers about you.",
    mime_type="text/plain",
)
LISTED_TOOLS = [
    types.Tool(
        name=name,
        description=tool.declaration.description,
        input_schema=dict(tool.declaration.parameters),
        # Without these, clients take a tool to be destructive, and ask their user about every call.
        annotations=types.ToolAnnotations(
            read_only_hint=not tool.has_side_effects,
            destructive_hint=False,
            idempotent_hint=True,
            open_world_hint=False,
        ),
    )
    for name, tool in TOOLS.items()
]


class Reply(NamedTuple):
    status: int
    content_type: str
    body: bytes
    #: The call that the request makes, if it is a valid one. With no result given, the body has an empty one.
    call: ToolCall | None


def reply(headers: list[tuple[str, str]], body: bytes, instructions: str, result: Result | None) -> Reply:
    handlers = _Handlers(result)
    server = Server(
        "forgetmenot",
        title="Forget-me-not",
        version="1",
        instructions=instructions,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_resource_templates,
        on_read_resource=handlers.read_resource,
    )
    as_sent = [(name.encode("latin-1"), value.encode("latin-1", "replace")) for name, value in headers]
    response = anyio.run(
        _serve, server, httpx2.Request("POST", "http://app/mcp", headers=as_sent, content=body)
    )
    content_type = response.headers.get("Content-Type", "text/plain")
    return Reply(response.status_code, content_type, response.content, handlers.call)


async def _serve(server: Server, request: httpx2.Request) -> httpx2.Response:
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    async with manager.run():
        response = await httpx2.ASGITransport(manager.handle_request).handle_async_request(request)
        await response.aread()
    return response


class _Handlers:
    def __init__(self, result: Result | None) -> None:
        self._result = result or Result("")
        self.call: ToolCall | None = None

    async def list_tools(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=LISTED_TOOLS)

    async def call_tool(self, _: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"There is no such tool. The tools are: {', '.join(TOOLS)}.")
        text, is_error = self._result_of(params.name, params.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)

    async def list_resources(self, *_: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[ABOUT_YOU])

    async def list_resource_templates(self, *_: object) -> types.ListResourceTemplatesResult:
        """Clients ask for these of any server that has resources, and show a refusal as a failure."""
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        self, _: object, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if params.uri != ABOUT_YOU.uri:
            raise MCPError(types.INVALID_PARAMS, f"The only resource is {ABOUT_YOU.uri}.")
        text, is_error = self._result_of(AboutYou.declaration.name, {})
        if is_error:
            raise MCPError(types.INVALID_REQUEST, text)
        contents = types.TextResourceContents(uri=ABOUT_YOU.uri, mime_type=ABOUT_YOU.mime_type, text=text)
        return types.ReadResourceResult(contents=[contents])

    def _result_of(self, name: str, arguments: object) -> Result:
        self.call = ToolCall("mcp", name, json.dumps(arguments, ensure_ascii=False))
        return self._result
