"""MCP servers: how they are kept, how their tools are put to models, and how they are reached."""

from threading import Lock

from flask import current_app

from mcp_servers import stored


class ServerNames:
    """This worker's copy of the names that pages show, which spares each page a query."""

    def __init__(self) -> None:
        self.by_switch: dict[str, str] = {}
        #: Each tool's name for people, by its name for models.
        self.of_tools: dict[str, str] = {}
        self._revision = 0
        self._loading = Lock()

    def catch_up(self, revision: int) -> None:
        """Read the servers, unless `revision` is the `MCP_SERVERS_REVISION` that was last read."""
        if revision != self._revision:
            with self._loading:
                servers = stored.all_servers()
                self.by_switch = {server.switch: server.name for server in servers}
                self.of_tools = {
                    tool.declared_name(server.id): f"{server.name}: {tool.name}"
                    for server in servers
                    for tool in stored.tools_of(server)
                }
                self._revision = sum(server.revision for server in servers)


def server_names() -> ServerNames:
    names: ServerNames = current_app.extensions["mcp_servers"]
    return names
