"""A form that is sent twice is carried out once, and both requests get the same answer.

Most forms need no help: they set a value, or carry a key that is stored with what they make. The others
include `{{ once() }}`. A one-time link's token does the same job.
"""

import re
from contextlib import suppress

from flask import Flask, g, request, session
from flask.json.tag import TaggedJSONSerializer
from flask_login import current_user
from markupsafe import Markup
from sqlalchemy.exc import OperationalError
from werkzeug import Response

from accounts.submissions import SentForm
from api.bearer import is_api_request
from database import OUTAGES
from views.fields import new_key
from views.routing import is_public

UNGUESSABLE = re.compile(r"[0-9a-f]{24,}")

_serializer = TaggedJSONSerializer()


def init_app(app: Flask) -> None:
    """Call this before the sign-in check is added: the first request may have ended the second's sign-in."""
    app.add_template_global(_key_field, "once")
    app.add_template_global(new_key)
    app.before_request(_answer_repeat)
    app.after_request(_keep_response)


def _key_field(key: str | None = None) -> Markup:
    return Markup('<input type="hidden" name="once" value="{}">').format(new_key() if key is None else key)


def _answer_repeat() -> Response | None:
    is_form = request.method == "POST" and request.mimetype == "application/x-www-form-urlencoded"
    if not is_form or is_api_request():
        return None
    key = request.form.get("once") or (request.view_args or {}).get("token", "")
    if not UNGUESSABLE.fullmatch(key):
        return None
    fields = sorted(request.form.items(multi=True))
    sent_form = SentForm(ascii((request.path, request.headers.get("HX-Request"), fields)).encode())
    may_act = is_public() or current_user.is_authenticated
    while (earlier := sent_form.earlier_response()) is None:
        if not may_act:
            return None
        try:
            if sent_form.claim():
                g.sent_form = sent_form
                return None
        except OperationalError:
            # The disk may be full, and this the very form that makes room.
            return None
    status, headers, changed_session = _serializer.loads(earlier)
    if changed_session is not None:
        # A browser drops the first response, and its cookie, when it sends the form again.
        session.clear()
        session.update(changed_session)
    return Response(status=status, headers=headers)


def _keep_response(response: Response) -> Response:
    """Only a success is kept. A refused form changed nothing, so it can simply be tried again."""
    if sent_form := g.pop("sent_form", None):
        # The work is done, and must not be reported as failed.
        with suppress(*OUTAGES):
            if response.status_code in {204, 303}:
                headers = [header for header in response.headers if header[0] != "Content-Length"]
                changed_session = dict(session) if session.modified else None
                sent_form.finish(_serializer.dumps([response.status_code, headers, changed_session]))
            else:
                sent_form.abandon()
    return response
