"""The official MCP client, with a token, reaching an app in this process or a real server."""

import anyio
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from background import on_own_thread
from tests.api.tokens import bearer


class McpUser:
    """Each use is a session of its own. `mode="legacy"` opens it with the handshake that most clients use."""

    def __init__(self, site, token, mode="auto"):
        self.site, self.token, self.mode = site, token, mode

    def session(self, work):
        """The result of `await work(client)`."""
        # Playwright may have left an event loop running on this thread.
        return on_own_thread(lambda: anyio.run(self._session, work))

    def call(self, name, **arguments):
        return self.session(lambda client: client.call_tool(name, arguments))

    def text(self, name, **arguments):
        result = self.call(name, **arguments)
        assert not result.is_error, result.content
        return result.content[0].text

    def refusal(self, name, **arguments):
        result = self.call(name, **arguments)
        assert result.is_error, result.content
        return result.content[0].text

    def everything(self, queries, chat_ids):
        """All that it can get by About you, by these searches, and by asking for these chats."""
        calls = [("about_you", {}), ("search_memory", {"since": "2000-01-01"})]
        calls += [("search_memory", {"query": query}) for query in queries]
        calls += [("read_chat", {"chat_id": chat_id}) for chat_id in chat_ids]

        async def call_all(client):
            return [await client.call_tool(*call) for call in calls]

        return "\n".join(result.content[0].text for result in self.session(call_all))

    async def _session(self, work):
        is_remote = hasattr(self.site, "url")
        transport = None if is_remote else httpx2.MockTransport(self._through_flask)
        url = f"{self.site.url if is_remote else 'http://localhost'}/mcp"
        http = httpx2.AsyncClient(
            transport=transport, headers=bearer(self.token), timeout=60, trust_env=False
        )
        async with (
            http,
            Client(streamable_http_client(url, http_client=http), mode=self.mode, cache=None) as client,
        ):
            return await work(client)

    def _through_flask(self, request):
        response = self.site.test_client().open(
            request.url.path,
            method=request.method,
            headers=request.headers.multi_items(),
            data=request.content,
        )
        return httpx2.Response(response.status_code, headers=list(response.headers), content=response.data)
