"""The admin's pages for adding, testing, changing and removing MCP servers, and marking tools as safe."""

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext, ngettext

from database import db
from mcp_servers import stored
from mcp_servers.base import McpError, McpFault
from models import McpServer
from tools.mcp import MOST_TOOLS
from views.form_errors import errors_shown_on
from views.routing import see_other

ADVICE = {
    McpFault.UNREACHABLE: lazy_gettext(
        "Nothing answers at that address. Check it, and that the server is running."
    ),
    McpFault.UNAUTHORISED: lazy_gettext("The server refused access. Enter an access token that it accepts."),
    McpFault.TOKEN_UNREADABLE: lazy_gettext("Its token was saved under another SECRET_KEY. Enter it again."),
    McpFault.TIMEOUT: lazy_gettext("The server did not answer in time. Choose Test to try again."),
    McpFault.CUT: lazy_gettext("The connection to the server broke. Choose Test to try again."),
    McpFault.TOO_LARGE: lazy_gettext("The server's list of tools is too long. Have it offer fewer."),
    McpFault.GARBLED: lazy_gettext(
        "That address does not answer as an MCP server. "
        "Use its Streamable HTTP address, which often ends in /mcp."
    ),
}

bp = Blueprint("mcp_servers", __name__, url_prefix="/mcp")


@bp.get("")
def new() -> str:
    return render_template("mcp_servers/new.html", typed=request.form)


@bp.post("")
@errors_shown_on("admin.mcp_servers.new")
def create() -> ResponseReturnValue:
    server = stored.add(_details())
    return test(server.id)


@bp.get("/<int:server_id>")
def show(server_id: int) -> str:
    server = db.get_or_404(McpServer, server_id)
    return render_template(
        "mcp_servers/show.html",
        server=server,
        tools=stored.tools_of(server),
        most_tools=MOST_TOOLS,
        token_problem=ADVICE[McpFault.TOKEN_UNREADABLE] if stored.has_unreadable_token(server) else None,
        typed=request.form or server,
    )


@bp.post("/<int:server_id>")
@errors_shown_on("admin.mcp_servers.show")
def update(server_id: int) -> ResponseReturnValue:
    stored.change(server_id, _details())
    flash(_("Saved."))
    return test(server_id)


@bp.post("/<int:server_id>/test")
def test(server_id: int) -> ResponseReturnValue:
    try:
        count = stored.fetch_tools(db.get_or_404(McpServer, server_id))
        flash(ngettext("It answers, and has %(num)d tool.", "It answers, and has %(num)d tools.", count))
    except McpError as error:
        flash(str(ADVICE[error.fault]), "error")
    return see_other(".show", server_id=server_id)


@bp.post("/<int:server_id>/safe")
def mark_safe(server_id: int) -> ResponseReturnValue:
    stored.mark_safe(server_id, request.form.getlist("safe"))
    flash(_("Saved."))
    return see_other(".show", server_id=server_id)


@bp.post("/<int:server_id>/delete")
def destroy(server_id: int) -> ResponseReturnValue:
    stored.remove(server_id)
    flash(_("That MCP server has been removed."))
    return see_other("admin.show")


def _details() -> stored.ServerDetails:
    form = request.form
    token = form.get("token", "").strip() or ("" if form.get("remove_token") else None)
    return stored.ServerDetails(form.get("name", ""), form.get("url", ""), token)
