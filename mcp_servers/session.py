"""One session with a server through the official SDK, within limits of time and size."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from http import HTTPStatus
from threading import Event
from typing import Any, TypeVar, cast

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client import MCPMessage, SendNext
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from mcp_servers.base import CallOutcome, CallResult, Endpoint, McpError, McpFault
from mcp_servers.definitions import ToolDefinition
from providers.base import Fault
from providers.http_client import CONNECT_SECONDS, DIRECT, network_fault
from providers.tls import tls_context

#: For all that a server sends in one session.
MOST_BYTES = 8 * 1024 * 1024
MOST_TOOLS = MOST_PAGES = 500
CLOSING_SECONDS = 1
CANCELLATION_POLL_SECONDS = 0.05

T = TypeVar("T")


class Session:
    """It is used once."""

    def __init__(self, endpoint: Endpoint, seconds: float, cancelled: Event) -> None:
        self._endpoint, self._seconds, self._cancelled = endpoint, seconds, cancelled
        self._bytes_left = MOST_BYTES
        #: What the responses have shown, which the SDK's errors do not tell apart.
        self._fault: McpFault | None = None

    def list_tools(self) -> list[ToolDefinition]:
        return anyio.run(self._run, _list)

    def call_tool(self, tool: ToolDefinition, arguments: dict[str, Any]) -> CallOutcome:
        return anyio.run(self._run, partial(self._call, tool, arguments))

    async def _call(self, tool: ToolDefinition, arguments: dict[str, Any], client: Client) -> CallOutcome:
        tools = await _list(client)
        if self._cancelled.is_set() or tool.fingerprint not in {each.fingerprint for each in tools}:
            return CallOutcome(tools, None)
        try:
            result = await client.call_tool(tool.name, tool.for_server(arguments))
            text, is_error = _text_of(result), result.is_error
        except MCPError as error:
            if self._fault or error.code == types.PARSE_ERROR or isinstance(error, ConnectionClosedError):
                raise
            text, is_error = error.message, True
        # Any user may read the result, and only admins know the token.
        if token := self._endpoint.token:
            text = text.replace(token, "[token]")
        return CallOutcome(tools, CallResult(text, is_error))

    async def _run(self, work: Callable[[Client], Awaitable[T]]) -> T:
        # A result stands even if closing the session then fails.
        results: list[T] = []
        try:
            async with anyio.create_task_group() as tasks:
                self._scope = tasks.cancel_scope
                self._scope.deadline = anyio.current_time() + self._seconds
                tasks.start_soon(self._watch_for_cancellation)
                async with self._http_client() as http, self._client(http) as client:
                    results.append(await work(client))
                    self._scope.deadline = anyio.current_time() + CLOSING_SECONDS
                self._scope.cancel()
        except Exception as error:
            self._fault = self._fault or _fault_of(error)
        if not results:
            raise McpError(self._fault or McpFault.TIMEOUT)
        return results[0]

    async def _watch_for_cancellation(self) -> None:
        while not self._cancelled.is_set():
            await anyio.sleep(CANCELLATION_POLL_SECONDS)
        self._scope.cancel()

    def _client(self, http: httpx2.AsyncClient) -> Client:
        transport = streamable_http_client(self._endpoint.url, http_client=http, max_sse_event_size=None)
        # Validating a result would run the server's own regular expressions here.
        return Client(transport, validate_tool_results=False, cache=None, middleware=[_mend_schemas])

    def _http_client(self) -> httpx2.AsyncClient:
        # A few compressed bytes could unpack to any size.
        headers = {"Accept-Encoding": "identity"}
        if self._endpoint.token:
            headers["Authorization"] = f"Bearer {self._endpoint.token}"
        return httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            verify=tls_context(),
            mounts=DIRECT,
            event_hooks={"response": [self._inspect]},
        )

    async def _inspect(self, response: httpx2.Response) -> None:
        if response.headers.get("Content-Encoding", "identity") != "identity":
            raise McpError(McpFault.GARBLED)
        if response.request.method == "POST":
            refused = response.status_code in {HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN}
            self._fault = McpFault.UNAUTHORISED if refused else None
        response.stream = _CountedStream(cast(httpx2.AsyncByteStream, response.stream), self._count)

    def _count(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            self._fault = McpFault.TOO_LARGE
            self._scope.cancel()
            raise McpError(self._fault)


class _CountedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, count: Callable[[int], None]) -> None:
        self._stream, self._count = stream, count

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._count(len(chunk))
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _mend_schemas(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """The SDK would refuse the whole list for one schema that breaks the protocol, such as `{}`."""
    result = await call_next(message)
    for tool in result["tools"] if message.method == "tools/list" else ():
        tool["inputSchema"] = _mended(tool.get("inputSchema"))
        if "outputSchema" in tool:
            tool["outputSchema"] = _mended(tool["outputSchema"])
    return result


def _mended(schema: object) -> dict[str, Any]:
    kinds, entries = (
        {"properties": dict, "required": list},
        schema.items() if isinstance(schema, dict) else (),
    )
    return {key: value for key, value in entries if isinstance(value, kinds.get(key, object))} | {
        "type": "object"
    }


async def _list(client: Client) -> list[ToolDefinition]:
    """Of tools that share a name, the first."""
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            tools.setdefault(tool.name, tool)
        if len(tools) > MOST_TOOLS:
            break
        if not (cursor := page.next_cursor):
            return [
                # `_meta` is never shown to a model, and may differ from one listing to the next.
                ToolDefinition.of(
                    tool.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"meta"})
                )
                for tool in tools.values()
            ]
    raise McpError(McpFault.TOO_LARGE)


def _text_of(result: types.CallToolResult) -> str:
    blocks = list(map(_text_of_block, result.content))
    has_text = any(isinstance(block, types.TextContent) for block in result.content)
    if result.structured_content is not None and not has_text:
        blocks.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n\n".join(blocks)


def _text_of_block(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
    return f"[Left out: content of the type “{block.type}”. Only text can be passed on.]"


def _fault_of(error: BaseException) -> McpFault:
    match error:
        case BaseExceptionGroup(exceptions=[first, *_]):
            return _fault_of(first)
        case McpError():
            return error.fault
        case ConnectionClosedError():
            return McpFault.CUT
    faults = {Fault.UNREACHABLE: McpFault.UNREACHABLE, Fault.CUT: McpFault.CUT}
    return faults.get(network_fault(error) or Fault.GARBLED, McpFault.GARBLED)
