"""Runs a long job on a thread with a heartbeat. If the heartbeat stops, any worker takes the job up again."""

import logging
import secrets
from contextlib import closing
from datetime import timedelta
from threading import Thread

from flask import Flask, current_app
from flask_babel import force_locale, get_locale
from flask_babel import gettext as _
from sqlalchemy import delete, select, update

from background import PeriodicJob
from database import db, now, rows_changed, writing
from errors import UserError
from long_jobs.tasks import TASKS
from models import LongJob

log = logging.getLogger(__name__)

#: In the units of `tasks`. Size decides, not the clock, so the same request always gets the same answer.
MOST_WORK_IN_A_REQUEST = 5000
HEARTBEAT_SECONDS = 5
ABANDONED_AFTER = timedelta(seconds=30)
SECONDS_BETWEEN_CHECKS = 60
MOST_FAILURES = 3
OUTCOME_KEPT_FOR = timedelta(days=1)


def run(kind: LongJob.Kind, subject: int | str) -> LongJob | None:
    """Do a small job now and return None, or return a large one, which goes on in the background."""
    job = start_if_large(kind, subject)
    if job is None:
        TASKS[kind].run(str(subject))
    return job


def start_if_large(kind: LongJob.Kind, subject: int | str) -> LongJob | None:
    """Asking again for a job that is under way gives that job."""
    if job := LongJob.under_way(kind, subject):
        return job
    size = TASKS[kind].work_left(str(subject))
    if size <= MOST_WORK_IN_A_REQUEST:
        return None
    job = LongJob(token=secrets.token_hex(24), kind=kind, subject=str(subject), size=size)
    job.locale = str(get_locale())
    with writing():
        db.session.add(job)
    _start_thread(job.token)
    return job


def percent_done(job: LongJob) -> int:
    """Below 100, because each job has some tidying to do after the work that is counted."""
    left = TASKS[job.kind].work_left(job.subject)
    return min(max(100 * (job.size - left) // job.size, 0), 99)


def resume_abandoned() -> None:
    is_abandoned = ~LongJob.ended & (LongJob.alive_at < now() - ABANDONED_AFTER)
    for token in db.session.scalars(select(LongJob.token).where(is_abandoned)).all():
        with writing():
            ours = update(LongJob).where(LongJob.token == token, is_abandoned)
            is_claimed = rows_changed(ours.values(alive_at=now()))
        if is_claimed:
            _start_thread(token)


def delete_expired() -> None:
    with writing():
        rows_changed(delete(LongJob).where(LongJob.ended, LongJob.alive_at < now() - OUTCOME_KEPT_FOR))


def _start_thread(token: str) -> None:
    app: Flask = current_app._get_current_object()  # type: ignore[attr-defined]
    Thread(target=_carry_out, args=(app, token), daemon=True).start()


def _carry_out(app: Flask, token: str) -> None:
    def beat() -> None:
        _record(token)

    heartbeat = PeriodicJob(app, beat, seconds=HEARTBEAT_SECONDS, delay=HEARTBEAT_SECONDS)
    try:
        with closing(heartbeat), app.app_context():
            job = db.session.get_one(LongJob, token)
            with force_locale(job.locale):
                _record(token, **_attempt(job))
    except Exception:
        log.exception("A long job could not be read or recorded, and will be tried again")


def _attempt(job: LongJob) -> dict[str, object]:
    """What to record of one run. A job that is left unended is taken up again as an abandoned one."""
    failures = job.failures + 1
    try:
        TASKS[job.kind].run(job.subject)
    except UserError as error:
        return {"ended": True, "problem": str(error)}
    except Exception:
        log.exception("A long job failed, on attempt %d of %d", failures, MOST_FAILURES)
        db.session.rollback()
        if failures < MOST_FAILURES:
            return {"failures": failures}
        problem = _(
            "Something went wrong on our side, so this was only partly done. Try again, or tell an admin."
        )
        return {"failures": failures, "ended": True, "problem": problem}
    return {"ended": True}


def _record(token: str, **outcome: object) -> None:
    with writing():
        rows_changed(update(LongJob).filter_by(token=token).values(alive_at=now(), **outcome))
