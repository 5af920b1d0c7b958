"""Running the server, and changing the key that its nodes share."""

import socket
import sys
from pathlib import Path

import click
from gunicorn.app.wsgiapp import WSGIApplication

from commands import installation
from errors import UserError

GUNICORN_SETTINGS = Path(__file__).parent.parent / "gunicorn.conf.py"


class Gunicorn(WSGIApplication):  # type: ignore[misc]
    def chdir(self) -> None:
        """Keep the working folder off the import path, where a stranger's `app.py` would replace ours."""


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 admits other machines.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True, help="One per core at most.")
def serve(host: str, port: int, workers: int) -> None:
    """Run the app. Ctrl-C stops it at once; SIGTERM lets replies finish; SIGHUP reloads it."""
    # This process becomes gunicorn's master and never imports the app: the first worker checks
    # the settings and the database, so nothing is loaded twice or before gevent has patched.
    listener = _listen(host, port).detach()
    sys.argv[1:] = [f"--config={GUNICORN_SETTINGS}", f"--bind=fd://{listener}", f"--workers={workers}"]
    Gunicorn().run()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise UserError(f"Cannot listen on {host}, port {port}: {cause}. Change --port or --host.") from error


@click.command()
@click.option(
    "--old-key-stdin", is_flag=True, help="Read the previous SECRET_KEY, to keep the providers' stored keys."
)
def rotate_key(old_key_stdin: bool) -> None:
    """Make this node's SECRET_KEY the one that all must use. Everyone has to sign in again."""
    import signing_key
    from accounts import second_factor
    from commands.provider import read_secret, report_unreadable_keys
    from config import current_settings
    from mcp_servers import stored as mcp_servers
    from providers import stored
    from web import search_setup

    old_keys = [read_secret("previous SECRET_KEY")] if old_key_stdin else []
    with installation():
        # The key that was in use before SECRET_KEY was first set.
        if generated := current_settings().generated_key():
            old_keys.append(generated)
        signing_key.adopt(current_settings().signing_key())
        click.echo(
            "This key is now the installation's. Give every node the same SECRET_KEY, and restart them."
        )
        if recovered := stored.encrypt_again(old_keys):
            click.echo(f"These providers' keys are now encrypted under it: {', '.join(recovered)}.")
        if search_setup.encrypt_again(old_keys):
            click.echo("The search key is now encrypted under it.")
        if recovered := mcp_servers.encrypt_again(old_keys):
            click.echo(f"These MCP servers' tokens are now encrypted under it: {', '.join(recovered)}.")
        if count := second_factor.encrypt_again(old_keys):
            click.echo(f"Accounts whose two-step verification is now encrypted under it: {count}.")
        report_unreadable_keys()
