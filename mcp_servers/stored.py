"""Adding, changing and removing servers, and keeping the list of each one's tools.

A tool is marked as safe by its fingerprint, so a mark applies only to the definition that the admin saw.
"""

import re
import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field

from flask_babel import gettext as _
from pydantic import HttpUrl, ValidationError
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from database import FRESH, db, release_connection, writing
from errors import UserError
from mcp_servers import client
from mcp_servers.base import Endpoint, McpError, McpFault
from mcp_servers.definitions import ToolDefinition
from models import Chat, McpServer
from providers import key_encryption
from providers.stored import KEY, URL_CHARACTERS

NAME_CHARACTERS = 32
# No password, because the address is stored and shown as it is.
URL = re.compile(r"https?://[\w.:\[\]-]+([/?][\w./~%:@+=,?&-]*)?", re.ASCII)
# Under a reverse proxy's usual minute, so that the admin reads our advice and not its error.
LISTING_SECONDS = 30


@dataclass(frozen=True)
class ServerDetails:
    """What an admin enters about a server, not yet checked."""

    name: str
    url: str
    #: None keeps the stored token, and an empty one removes it.
    token: str | None = field(default=None, repr=False)


def all_servers() -> Sequence[McpServer]:
    return db.session.scalars(select(McpServer).order_by(McpServer.id), execution_options=FRESH).all()


def switched_on_in(chat: Chat) -> Sequence[McpServer]:
    """It makes no query for a chat that has none."""
    switches = [name for name in chat.tools_on or () if name.startswith(McpServer.SWITCH_PREFIX)]
    chosen = select(McpServer).where(McpServer.switch.in_(switches)).order_by(McpServer.id)
    return db.session.scalars(chosen, execution_options=FRESH).all() if switches else []


def tools_of(server: McpServer) -> list[ToolDefinition]:
    return [ToolDefinition(**tool) for tool in server.tools]


def endpoint_of(server: McpServer) -> Endpoint:
    """Raises `McpError`."""
    if has_unreadable_token(server):
        raise McpError(McpFault.TOKEN_UNREADABLE)
    return Endpoint(server.url, _decrypted_token(server))


def has_unreadable_token(server: McpServer) -> bool:
    return bool(server.encrypted_token) and not _decrypted_token(server)


def add(details: ServerDetails) -> McpServer:
    server = McpServer(switch=McpServer.SWITCH_PREFIX + secrets.token_hex(6))
    with _saving(details):
        _fill(server, details)
        db.session.add(server)
    return server


def change(server_id: int, details: ServerDetails) -> None:
    with _saving(details):
        _fill(_lock_existing(server_id), details)


def remove(server_id: int) -> None:
    with writing():
        db.session.delete(_lock_existing(server_id))


def mark_safe(server_id: int, fingerprints: Collection[str]) -> None:
    """All of its other tools will wait for a click."""
    with writing():
        server = _lock_existing(server_id)
        server.safe = [tool.fingerprint for tool in tools_of(server) if tool.fingerprint in fingerprints]


def fetch_tools(server: McpServer) -> int:
    """Ask the server for its tools, for an admin to look at, and return how many. Raises `McpError`."""
    server_id, endpoint = server.id, endpoint_of(server)
    release_connection()
    tools = client.list_tools(endpoint, LISTING_SECONDS)
    keep_tools(server_id, endpoint.url, tools, for_admin=True)
    return len(tools)


def keep_tools(server_id: int, url: str, tools: Sequence[ToolDefinition], *, for_admin: bool) -> None:
    """Store what was listed at `url`, unless the server has been removed or moved meanwhile."""
    with writing():
        if (server := _lock(server_id)) and server.url == url:
            before, after = ({tool.fingerprint for tool in each} for each in (tools_of(server), tools))
            server.tools = list(map(asdict, tools))
            server.safe = [fingerprint for fingerprint in server.safe if fingerprint in after]
            server.has_unseen_tools = not for_admin and (server.has_unseen_tools or not after <= before)
            _mark_changed(server)


def with_unreadable_tokens() -> list[str]:
    return [server.name for server in all_servers() if has_unreadable_token(server)]


def encrypt_again(old_signing_keys: Iterable[str]) -> list[str]:
    """Bring under today's signing key the tokens that an old one opens. Returns their servers' names."""
    recovered = []
    for old in old_signing_keys:
        for server in filter(has_unreadable_token, all_servers()):
            if token := _decrypted_token(server, old):
                change(server.id, ServerDetails(server.name, server.url, token))
                recovered.append(server.name)
    return recovered


@contextmanager
def _saving(details: ServerDetails) -> Iterator[None]:
    try:
        with writing():
            yield
    except IntegrityError:
        raise UserError(_("The name %(name)s is taken. Choose another.", name=details.name), 409) from None


def _fill(server: McpServer, details: ServerDetails) -> None:
    name, url = _checked_name(details.name), _checked_url(details.url)
    if details.token is not None:
        token = _checked_token(details.token)
        server.encrypted_token = key_encryption.encrypt(token, url) if token else None
    elif server.encrypted_token and url != server.url:
        raise UserError(
            _("A saved token is never sent to a new address. Enter the token again, or remove it.")
        )
    if url != server.url:
        server.tools, server.safe, server.has_unseen_tools = [], [], False
    server.name, server.url = name, url
    _mark_changed(server)


def _mark_changed(server: McpServer) -> None:
    server.revision = secrets.randbits(40) + 1


def _lock(server_id: int) -> McpServer | None:
    return db.session.get(McpServer, server_id, with_for_update=True, populate_existing=True)


def _lock_existing(server_id: int) -> McpServer:
    if server := _lock(server_id):
        return server
    raise UserError(_("That MCP server has been removed."), 404)


def _checked_name(text: str) -> str:
    name = " ".join(text.split())
    if not 0 < len(name) <= NAME_CHARACTERS or not name.isprintable():
        raise UserError(_("Give the server a name of up to 32 characters."))
    return name


def _checked_url(text: str) -> str:
    url = text.strip()
    with suppress(ValidationError):
        if len(url) <= URL_CHARACTERS and URL.fullmatch(url) and HttpUrl(url).port:
            return url
    raise UserError(_("The address should look like https://example.com/mcp, with no password in it."))


def _checked_token(text: str) -> str:
    """Servers' manuals often give the whole header."""
    token = text.strip().removeprefix("Bearer ")
    if token and not KEY.fullmatch(token):
        raise UserError(
            _("That access token is too long, or has a character that is not allowed. Paste it again.")
        )
    return token


def _decrypted_token(server: McpServer, old_signing_key: str | None = None) -> str | None:
    encrypted = server.encrypted_token
    return key_encryption.decrypt(encrypted, server.url, old_signing_key) if encrypted else None
