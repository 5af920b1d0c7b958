"""`/mcp`: a user's memory, over Streamable HTTP. It keeps no session, so any worker serves any request."""

from functools import partial
from typing import TYPE_CHECKING

from flask import Blueprint, request
from werkzeug import Response

from api import mcp_tools
from api.bearer import current_token
from background import on_own_thread
from database import release_connection

if TYPE_CHECKING:
    from api.mcp_protocol import Reply

bp = Blueprint("mcp", __name__)

REQUEST_BYTES = 256 * 1024


@bp.post("/mcp", strict_slashes=False)
def create() -> Response:
    request.max_content_length = REQUEST_BYTES
    token = current_token()
    reply_with = partial(
        _reply, request.headers.to_wsgi_list(), request.get_data(), mcp_tools.instructions(token)
    )
    release_connection()
    # The SDK is async, and so runs on a thread that may not use the database. Given a valid call, it hands
    # that back. The call is run here, and the SDK is given the request again, with the result.
    reply = on_own_thread(partial(reply_with, None))
    if reply.call:
        result = mcp_tools.run(token, reply.call)
        release_connection()
        reply = on_own_thread(partial(reply_with, result))
    return Response(reply.body, reply.status, content_type=reply.content_type)


def _reply(
    headers: list[tuple[str, str]], body: bytes, instructions: str, result: mcp_tools.Result | None
) -> "Reply":
    """The SDK is first imported here, on that thread, since that takes most of a second."""
    from api import mcp_protocol

    return mcp_protocol.reply(headers, body, instructions, result)
