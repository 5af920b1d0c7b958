"""The reader's side of a share link: its pages, its files, and going on from a copy."""

from flask import Blueprint, abort, make_response, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_login import current_user
from werkzeug import Response

from chat import shared_turns, sharing
from errors import UserError
from models import Share
from transfer import share_copy
from views.attachments import send_attachment
from views.fields import number
from views.form_errors import errors_shown_on
from views.ownership import me
from views.routing import is_htmx, public, see_other
from views.sign_ins import login_manager

# Not named `token`, which `views.double_submits` takes to be used only once, by one person.
bp = Blueprint("shared_chats", __name__, url_prefix="/s/<share_token>")


@bp.after_request
def keep_the_address_quiet(response: Response) -> Response:
    response.headers["X-Robots-Tag"] = "noindex, nofollow, noarchive"
    response.headers["Referrer-Policy"] = "no-referrer"
    return response


@bp.get("")
@public
def show(share_token: str) -> str:
    share, after = _readable(share_token), request.args.get("after", type=number) or 0
    page = shared_turns.first_page(shared_turns.on_link(share, after))
    if is_htmx():
        return render_template("shares/_turns.html", share=share, page=page)
    title = shared_turns.title_on_link(share)
    return render_template("shares/read.html", share=share, page=page, title=title, after=after)


@bp.get("/files/<int:position>/<int:index>")
@public
def file(share_token: str, position: int, index: int) -> ResponseReturnValue:
    return send_attachment(shared_turns.find_file(_readable(share_token), position, index) or abort(404))


@bp.post("/copy")
@errors_shown_on("shared_chats.show")
def copy(share_token: str) -> ResponseReturnValue:
    chat_id = share_copy.copy(_readable(share_token), me(), request.form.get("key", ""))
    return see_other("chats.show", chat_id=chat_id)


def _readable(token: str) -> Share:
    share = sharing.find_open(token)
    if share is None:
        raise UserError(_("This link does not work. Its owner may have stopped sharing it."), 404)
    if not (current_user.is_authenticated or sharing.is_public(share)):
        abort(make_response(login_manager.unauthorized()))
    return share
