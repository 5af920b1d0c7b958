"""The `forgetmenot` command."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import click

from errors import UserError

if TYPE_CHECKING:
    from flask import Flask

# A command is imported only when it runs, so that `--help` answers at once.
COMMANDS = {
    "serve": ("commands.serve:serve", "Run the app."),
    "check": ("commands.check:check", "Test the settings, database, key and providers."),
    "user": ("commands.user:user", "Add, invite, reset, disable and delete accounts."),
    "token": ("commands.token:token", "Add, list and revoke API tokens."),
    "provider": ("commands.provider:provider", "Add, list and remove model services."),
    "import": ("commands.transfer:import_file", "Import an export from this or another chat app."),
    "import-table": ("commands.transfer:import_table", "Copy questions and answers from a SQL table."),
    "export": ("commands.transfer:export", "Write everything that a user has to a zip."),
    "backup": ("commands.backup:backup", "Save the whole installation to one file."),
    "restore": ("commands.backup:restore", "Load a backup into this installation."),
    "rotate-key": ("commands.serve:rotate_key", "Make this node's SECRET_KEY the one that all must use."),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        with _importing():
            return resolve_name(COMMANDS[cmd_name][0]) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands)
def cli() -> None:
    """Forget-me-not: a chat app in which the AI never loses the conversation."""


@contextmanager
def installation(*, routes: bool = False) -> Iterator["Flask"]:
    """The app that the settings describe, with its schema up to date and its context pushed.

    Only a command that prints a link needs its `routes`.
    """
    with _importing():
        from app import close_app, create_app
        from database import OUTAGES

    app = create_app(serving=False, routes=routes)
    try:
        with app.app_context():
            yield app
    except OUTAGES as error:
        cause = getattr(error, "orig", None) or error.args[0]
        raise UserError(f"The database is busy, full or unreachable: {cause}. Try again later.") from error
    finally:
        close_app(app)


@contextmanager
def _importing() -> Iterator[None]:
    """Modules are never garbage, and looking for garbage among them took a third of a command's time."""
    loaded = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > loaded:
            gc.freeze()
        gc.enable()
