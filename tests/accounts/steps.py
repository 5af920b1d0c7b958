"""What the account tests do again and again."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from pyotp import TOTP
from sqlalchemy import func, select, true, update

from database import db, now, rows_changed, writing
from models import RateCounter, User
from tests.visitor import PASSWORD


def try_password(visitor, name, password=PASSWORD, address="127.0.0.1", **options):
    data = {"username": name, "password": password}
    return visitor.post("/login", data=data, environ_base={"REMOTE_ADDR": address}, **options)


def is_signed_in(visitor):
    return visitor.get("/account").status_code == 200


def together(*actions):
    """Start the actions at one moment, and return their results."""
    start = Barrier(len(actions))

    def run(action):
        start.wait()
        return action()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions))


def change_all(app, table, where=None, **values):
    with app.app_context(), writing():
        rows_changed(update(table).where(true() if where is None else where).values(values))


def let_pass(app, seconds):
    """Move the limits on, as if this much time had gone by."""
    change_all(app, RateCounter, resets_at=RateCounter.resets_at - seconds)


def let_session_values_expire(visitor):
    with visitor.client.session_transaction() as session:
        for name in session.keys() & {"awaits_code", "confirmed"}:
            value, expires_at = session[name]
            session[name] = [value, expires_at - 15 * 60]


def code_from(key, steps_ahead=0):
    return TOTP(key).at(now(), counter_offset=steps_ahead)


def set_up_second_factor(visitor):
    """Returns its key and its recovery codes."""
    page = visitor.open(visitor.open("/account").form("Show the QR code").submit(password=PASSWORD).location)
    key = page.html.select_one("#key").text.replace(" ", "")
    shown = visitor.open(page.form("Turn on two-step verification").submit(code=code_from(key)).location)
    return key, shown.html.select_one("#recovery-codes").text.split()


def count(app, table):
    with app.app_context():
        return db.session.scalar(select(func.count()).select_from(table))


def id_of(visitor):
    with visitor.app.app_context():
        return db.session.scalar(select(User.id).filter_by(name=visitor.name))


def admin_page(admin, visitor):
    return admin.open(f"/admin/users/{id_of(visitor)}")


def make_link(page, button):
    """Press a button on an admin's page, and return the one-time link that it shows."""
    shown = page.visitor.open(page.form(button).submit().location)
    return shown.html.select_one(".one-time-link input")["value"]
