"""A user's own usage."""

from datetime import date

from flask import Blueprint, render_template, request

from accounts import usage
from config import current_settings
from views.ownership import me

bp = Blueprint("usage", __name__)


@bp.get("/usage")
def show() -> str:
    report = usage.report(chosen_period(), me())
    return render_template("usage/show.html", user=me(), report=report, limits=current_settings())


def chosen_period() -> usage.Period:
    return usage.Period.ending(request.args.get("until", type=date.fromisoformat))
