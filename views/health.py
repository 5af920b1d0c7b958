"""For load balancers and monitors."""

from flask import Blueprint
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from database import db
from models import User
from views.routing import public

bp = Blueprint("health", __name__)


@bp.get("/healthz")
@public
def show() -> ResponseReturnValue:
    db.session.execute(select(User.id).limit(1))
    return "ok\n", {"Content-Type": "text/plain"}
