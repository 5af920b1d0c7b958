"""Names whatever the app offers that no job has timed: an address, a command or a tool."""

import tempfile
from pathlib import Path

import click

import tools
from api import mcp_tools
from app import close_app, create_app
from commands import cli
from config import load_settings

_FIRST_ACCOUNT = "Only an installation with no accounts has it, so it has no large input."
#: With the reason.
LEFT_OUT = {
    "GET account_links.new": _FIRST_ACCOUNT,
    "POST account_links.new": _FIRST_ACCOUNT,
}


def missing(reached):
    """`reached` has a method and a path, or "command", "tool" or "MCP tool" and a name."""
    url_map = _url_map()
    offered = {f"{method} {rule.endpoint}" for rule in url_map.iter_rules() for method in _methods(rule)}
    offered |= {f"tool {name}" for name in tools.BUILT_IN} | {f"MCP tool {name}" for name in mcp_tools.TOOLS}
    commands = {f"command {name}" for name in _commands(cli)}
    timed = set()
    for kind, what in reached:
        if kind in {"GET", "POST"}:
            timed.add(f"{kind} {url_map.bind('').match(what, kind)[0]}")
        elif kind == "command":
            timed |= {name for name in commands if f"command {what} ".startswith(f"{name} ")}
        else:
            timed.add(f"{kind} {what}")
    return sorted((offered | commands) - timed - LEFT_OUT.keys())


def _url_map():
    with tempfile.TemporaryDirectory() as folder:
        settings = load_settings(_env_file=None, data_dir=Path(folder), DATABASE_URL=None)
        close_app(app := create_app(settings, serving=False))
        return app.url_map


def _methods(rule):
    return rule.methods - {"HEAD", "OPTIONS"}


def _commands(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        if isinstance(command := group.get_command(context, name), click.Group):
            yield from (f"{name} {inner}" for inner in _commands(command))
        else:
            yield name
