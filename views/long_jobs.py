"""The page that shows how far a long job has come."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue
from werkzeug import Response

from database import db
from long_jobs import running
from models import LongJob
from views.routing import is_htmx, public, see_other

bp = Blueprint("long_jobs", __name__)


# Someone who is deleting their account has been signed out. The page names nobody and nothing.
@bp.get("/progress/<job_token>")
@public
def show(job_token: str) -> ResponseReturnValue:
    job = db.get_or_404(LongJob, job_token)
    if is_htmx() and job.ended:
        # The whole page is loaded again, because the chat list may have changed.
        return "", 204, {"HX-Refresh": "true"}
    percent = None if job.ended else running.percent_done(job)
    return render_template(
        "long_jobs/_bar.html" if is_htmx() else "long_jobs/show.html", job=job, percent=percent
    )


def see_progress(job: LongJob) -> Response:
    return see_other("long_jobs.show", job_token=job.token)
