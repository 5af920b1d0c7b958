"""A real MCP server on loopback, built with the official SDK, whose tools and faults a test chooses."""

import inspect
import json
import socket
import threading

import anyio
import uvicorn
from mcp import types
from mcp.server import Server
from starlette.requests import Request
from starlette.responses import Response

from tests.servers import HOST, eventually

TEXT_ARGUMENT = {"type": "object", "properties": {"text": {"type": "string"}}}


class LoopbackMcpServer:
    """It starts with one tool, `echo`."""

    def __init__(self):
        self.token = None
        self.page_size = 50
        #: Whether it knows only the protocol's older versions, which have a handshake and sessions.
        self.is_legacy = False
        #: By method, a Starlette response or other ASGI app to answer in the server's place.
        self.responses = {}
        #: The method of each request, and the name and arguments of each call.
        self.methods, self.calls = [], []
        self.authorizations = set()
        self.call_cancelled = threading.Event()
        self._tools = {}
        self.offer("echo", lambda arguments: f"Echo: {arguments.get('text')}")

    def offer(self, name, handler=lambda _: "Done", schema=TEXT_ARGUMENT, description="Does a thing"):
        """The handler may be async, and returns a text or a `CallToolResult`."""
        self._tools[name] = types.Tool(name=name, description=description, input_schema=schema), handler

    async def hang(self, _arguments):
        try:
            await anyio.sleep_forever()
        finally:
            self.call_cancelled.set()

    def __enter__(self):
        server = Server("loopback", on_list_tools=self._list, on_call_tool=self._call)
        self._app = server.streamable_http_app()
        listener = socket.create_server((HOST, 0))
        self.url = f"http://{HOST}:{listener.getsockname()[1]}/mcp"
        config = uvicorn.Config(
            self._serve, interface="asgi3", log_config=None, ws="none", timeout_graceful_shutdown=0
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, args=([listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._uvicorn.started)
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._uvicorn.should_exit = True
        self._thread.join(15)

    async def _serve(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        unread = [{"type": "http.request", "body": await request.body()}]
        method = json.loads(unread[0]["body"] or "{}").get("method")
        self.methods.append(method or request.method)
        self.authorizations.add(authorization := request.headers.get("Authorization"))

        async def receive_again():
            return unread.pop() if unread else await receive()

        respond = self.responses.get(method, self._app)
        if self.token and authorization != f"Bearer {self.token}":
            respond = Response(status_code=401)
        elif self.is_legacy and method == "server/discover":
            respond = Response(status_code=400)
        return await respond(scope, receive_again, send)

    async def _list(self, _context, params):
        start = int((params and params.cursor) or 0)
        end = start + self.page_size
        tools = [tool for tool, _ in self._tools.values()]
        return types.ListToolsResult(tools=tools[start:end], next_cursor=str(end) if tools[end:] else None)

    async def _call(self, _context, params):
        self.calls.append((params.name, params.arguments))
        result = self._tools[params.name][1](params.arguments)
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, str):
            return types.CallToolResult(content=[types.TextContent(text=result)])
        return result


class AddedServer:
    """A server that an admin has added on /admin."""

    def __init__(self, admin, url, name="Office", token=""):
        self.admin = admin
        added = admin.open("/admin/mcp").form("Add").submit(name=name, url=url, token=token)
        assert added.status_code == 303, added.text
        self.page_url = added.headers["Location"]
        self.first_page = self.page()
        labels = admin.open("/new").html.select("#tool-switches label")
        #: The message form's field that switches it on.
        self.on = {next(label.input["name"] for label in labels if name in label.text): "1"}

    def page(self):
        return self.admin.open(self.page_url)

    def press(self, label, **fields):
        return self.admin.open(self.page().form(label).submit(**fields).headers["Location"])

    def name_of(self, tool):
        """What the model calls it."""
        return f"mcp{self.page_url.rpartition('/')[2]}_{tool}"

    def boxes(self):
        labels = self.page().html.select("#mcp-tools label")
        return {next(label.stripped_strings): label.input for label in labels}

    def safe(self):
        return [name for name, box in self.boxes().items() if box.has_attr("checked")]

    def mark_safe(self, *names):
        boxes = self.boxes()
        self.press("Save safe tools", safe=[boxes[name]["value"] for name in names])
