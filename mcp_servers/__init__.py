"""MCP servers: how they are kept, how their tools are put to models, and how they are reached."""

from flask import current_app
from sqlalchemy import select

from database import db
from models import McpServer


class ServerNames:
    """This worker's copy of what every composer lists, which spares each page a query."""

    def __init__(self) -> None:
        #: The `MCP_SERVERS_REVISION` that was read, and each server's name by its switch.
        self._cached: tuple[int, dict[str, str]] = 0, {}

    @property
    def by_switch(self) -> dict[str, str]:
        return self._cached[1]

    def catch_up(self, revision: int) -> None:
        if revision != self._cached[0]:
            names = select(McpServer.switch, McpServer.name, McpServer.revision).order_by(McpServer.id)
            rows = db.session.execute(names).all()
            self._cached = sum(row.revision for row in rows), {row.switch: row.name for row in rows}


def server_names() -> ServerNames:
    names: ServerNames = current_app.extensions["mcp_servers"]
    return names
