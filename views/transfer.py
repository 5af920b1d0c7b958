"""Importing and exporting."""

import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any
from urllib.parse import quote

from flask import Blueprint, Response, render_template, request, stream_with_context
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from werkzeug.exceptions import NotFound, RequestEntityTooLarge
from werkzeug.formparser import FormDataParser

from background import off_loop
from config import current_settings
from database import now
from errors import UserError
from long_jobs import running
from models import LongJob
from transfer import exporting, jobs
from transfer.archive import UPLOAD_BYTES
from views.long_jobs import see_progress
from views.ownership import me, owned_chat_or_404
from views.routing import after_sign_in, is_htmx, see_other
from views.sign_ins import form_with_error
from views.slow_clients import write_in_turn

bp = Blueprint("transfer", __name__)

GIGABYTES = UPLOAD_BYTES // 2**30
SYNC_BYTES = 4 * 2**20


@bp.get("/transfer")
def show(error: UserError | None = None) -> str:
    imports = jobs.recent(me())
    return render_template(
        "transfer/show.html",
        latest=imports[0] if imports else None,
        earlier=imports[1:],
        error=error,
        gigabytes=GIGABYTES,
        unfinished=request.args.get("unfinished"),
    )


@bp.get("/import")
def progress() -> ResponseReturnValue:
    imports = jobs.recent(me())
    if imports and imports[0].running and is_htmx():
        return render_template("transfer/_latest.html", latest=imports[0])
    # The whole page is loaded again, so that the chat list gains the new chats.
    return ("", 204, {"HX-Refresh": "true"}) if is_htmx() else see_other("transfer.show")


@bp.post("/import")
@after_sign_in("transfer.show", unfinished="import")
def create() -> ResponseReturnValue:
    try:
        # A browser sends the whole file before it reads an error, so the page asks first.
        if "check" in request.args:
            jobs.admit(me())
            return "", 204
        _receive_and_start()
    except UserError as error:
        return form_with_error(error, show(error))
    return see_other("transfer.show")


@bp.post("/import/<int:import_id>/undo")
def undo(import_id: int) -> ResponseReturnValue:
    if not jobs.can_undo(me(), import_id):
        raise NotFound
    job = running.run(LongJob.Kind.UNDO_IMPORT, import_id)
    return see_progress(job) if job else see_other("transfer.show")


@bp.get("/export")
@after_sign_in("transfer.show", unfinished="export")
def export() -> Response:
    return _download(exporting.everything(me()), f"forget-me-not-{now():%Y-%m-%d}", "zip", "application/zip")


@bp.get("/c/<chat:chat_id>/export")
def chat(chat_id: str) -> Response:
    found = owned_chat_or_404(chat_id)
    match request.args.get("format", "md"):
        case "md":
            return _download(exporting.as_markdown(found, me().zone), found.title, "md", "text/markdown")
        case "json":
            return _download(exporting.as_json(found), found.title, "json", "application/json")
        case _:
            raise NotFound


def _receive_and_start() -> None:
    upload = jobs.Upload(me())
    try:
        with ExitStack() as files:
            upload.start_import(*_receive(files, upload))
    except BaseException:
        upload.abandon()
        raise


def _receive(files: ExitStack, upload: jobs.Upload) -> tuple[IO[bytes], str]:
    """Receive the file in the data folder: the system's temporary folder is often held in memory."""

    def receive(*_about: Any, **_more: Any) -> IO[bytes]:
        folder = current_settings().data_dir
        return files.enter_context(_UploadFile(tempfile.TemporaryFile(buffering=0, dir=folder), upload))

    request.max_content_length = UPLOAD_BYTES
    parser = FormDataParser(receive, max_form_memory_size=request.max_form_memory_size, max_form_parts=5)
    try:
        parts = parser.parse(
            request.stream, request.mimetype, request.content_length, request.mimetype_params
        )
    except RequestEntityTooLarge:
        raise UserError(
            _("The file is over %(limit)d GB. Zip only the chat files.", limit=GIGABYTES), 413
        ) from None
    except OSError as error:
        raise UserError(_("The server has no room for the file. Tell an admin."), 507) from error
    file = parts[2].get("file")
    if file is None or not file.filename:
        raise UserError(_("Choose a file to import."))
    return file.stream, file.filename


class _UploadFile(io.BufferedRandom):
    def __init__(self, raw: io.RawIOBase, upload: jobs.Upload) -> None:
        super().__init__(raw)
        self._upload = upload

    def write(self, data: Any, /) -> int:
        self._upload.keep_place()
        return write_in_turn(self._store, data)

    def _store(self, data: bytes) -> int:
        written = super().write(data)
        # Left alone, the system writes hundreds of megabytes at once, and every commit waits behind them.
        if self.tell() % SYNC_BYTES < written:
            os.fsync(self.fileno())
        return written

    def close(self) -> None:
        # Freeing gigabytes of a file that has no name takes a while.
        off_loop(super().close)


def _download(content: Iterator[bytes], title: str, extension: str, media_type: str) -> Response:
    words = " ".join(re.findall(r"\w[\w-]*", title))
    name = f"{words[:60].strip() or 'chat'}.{extension}"
    response = Response(stream_with_context(content), mimetype=media_type)
    names = (
        {"filename": name}
        if name.isascii()
        else {"filename": f"chat.{extension}", "filename*": f"UTF-8''{quote(name)}"}
    )
    response.headers.set("Content-Disposition", "attachment", **names)
    return response
