"""Search over titles and messages."""

from flask import Blueprint, Response, make_response, render_template, request

import recall
from config import current_settings
from views.fields import number
from views.ownership import me
from views.routing import is_htmx

bp = Blueprint("search", __name__)


@bp.get("/search")
def index() -> Response:
    text = request.args.get("q", "").strip()
    skip = request.args.get("skip", 0, type=number)
    results = recall.search(me(), text, skip) if text else None
    recall.warm(me())
    offers_similar = bool(text) and not skip and current_settings().embeddings
    if is_htmx():
        # Matches by meaning wait for a model, so they follow in a request of their own.
        page = render_template(
            "search/_results.html", text=text, results=results, similar_follows=offers_similar
        )
    else:
        found = recall.search_by_meaning(me(), text) if offers_similar else []
        page = render_template("search/index.html", text=text, results=results, similar=found)
    response = make_response(page)
    response.vary.add("HX-Request")
    return response


@bp.get("/search/similar")
def similar() -> str:
    found = recall.search_by_meaning(me(), request.args.get("q", "").strip())
    return render_template("search/_similar.html", similar=found)
