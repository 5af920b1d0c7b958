"""Search over titles and messages."""

from flask import Blueprint, Response, make_response, render_template, request

import recall
from views.fields import number
from views.ownership import me
from views.routing import is_htmx

bp = Blueprint("search", __name__)


@bp.get("/search")
def index() -> Response:
    text = request.args.get("q", "").strip()
    results = recall.search(me(), text, request.args.get("skip", 0, type=number)) if text else None
    recall.warm(me())
    template = "search/_results.html" if is_htmx() else "search/index.html"
    response = make_response(render_template(template, text=text, results=results))
    response.vary.add("HX-Request")
    return response
