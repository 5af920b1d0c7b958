"""Uploading attachments, and serving them to their owner."""

import re

from flask import Blueprint, abort, render_template, request, send_file
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from chat import attachments
from database import db
from documents import texts
from models import Attachment
from views import updates
from views.ownership import me, owned_chat_or_404
from views.routing import is_htmx, see_other

bp = Blueprint("attachments", __name__, url_prefix="/attachments")
bp.add_app_template_global(texts.outline_of)

#: A name may have them, most of all one from an import, but a header may not.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f]+")


@bp.post("")
def create() -> ResponseReturnValue:
    upload = request.files["file"]
    file = attachments.receive(me(), upload.filename or "", upload.stream)
    return render_template("attachments/_unsent.html", file=file), 201


@bp.get("/<int:file_id>")
def show(file_id: int) -> ResponseReturnValue:
    file = _owned_or_404(file_id)
    if is_htmx():
        return render_template("attachments/_unsent.html", file=file)
    return send_attachment(file)


def send_attachment(file: Attachment) -> ResponseReturnValue:
    if not file.path.exists():
        abort(404)
    # Only images are shown in place. Anything else is saved, so that it never runs as one of our pages.
    shown = file.media_type.startswith("image/")
    name = CONTROL_CHARACTERS.sub(" ", file.name)
    return send_file(file.path, file.media_type, as_attachment=not shown, download_name=name), {
        "Cache-Control": "no-store"
    }


@bp.post("/<int:file_id>/delete")
def destroy(file_id: int) -> ResponseReturnValue:
    attachments.discard(Attachment.id == _owned_or_404(file_id).id)
    return "", 204


@bp.post("/<int:file_id>/context")
def update(file_id: int) -> ResponseReturnValue:
    file = _owned_or_404(file_id)
    attachments.set_dropped(file, request.form.get("dropped") == "1")
    if request.form.get("from") == "settings":
        return see_other("chats.settings", chat_id=file.chat_id, _anchor="files")
    return updates.changed(str(file.chat_id))


def _owned_or_404(file_id: int) -> Attachment:
    file = db.session.scalar(select(Attachment).filter_by(id=file_id, user_id=me().id)) or abort(404)
    if file.chat_id:
        owned_chat_or_404(file.chat_id)
    return file
