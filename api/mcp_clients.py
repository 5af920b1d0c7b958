"""The lines that connect well-known MCP clients to `/mcp`."""

import json
import shlex
from typing import NamedTuple

NAME = "forgetmenot"


class Setup(NamedTuple):
    client: str
    #: The file that the lines go in. With none, they are a command.
    file: str | None
    lines: str


def setups(url: str, token: str) -> list[Setup]:
    """Each goes in the user's own settings, since a project's are often committed."""
    bearer = f"Bearer {token}"
    server = {"url": url, "headers": {"Authorization": bearer}}
    # `--header` takes several values, so it must come after the name and the address.
    add = (
        f'mcp add --scope user --transport http {NAME} {shlex.quote(url)} --header "Authorization: {bearer}"'
    )
    toml = f'[mcp_servers.{NAME}]\nurl = {json.dumps(url)}\nhttp_headers = {{ Authorization = "{bearer}" }}'
    return [
        Setup("Claude Code", None, f"claude {add}"),
        Setup("Codex", "~/.codex/config.toml", toml),
        Setup("Cursor", "~/.cursor/mcp.json", json.dumps({"mcpServers": {NAME: server}}, indent=2)),
        Setup("Gemini CLI", None, f"gemini {add}"),
        Setup(
            "VS Code",
            "mcp.json (MCP: Open User Configuration)",
            json.dumps({"servers": {NAME: {"type": "http", **server}}}, indent=2),
        ),
    ]
