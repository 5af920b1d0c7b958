from functools import partial
from io import BytesIO
from threading import Event

import pytest
from sqlalchemy import select

import accounts
from database import db
from models import Turn, User
from tests.accounts.steps import admin_page, change_all, count, id_of, is_signed_in, together, try_password
from tests.route_walk import everything_stored
from tests.servers import eventually, files_holding
from tests.visitor import PASSWORD, Visitor

FIREFOX = "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0"


def test_changing_the_password_needs_the_current_one_and_keeps_only_this_device(app, bo):
    phone, form = Visitor(app, "bo"), bo.open("/account").form("Change password")

    assert "not your current password" in form.submit(current="wrong", password="a new password").text
    assert "at least 8" in form.submit(current=PASSWORD, password="short").text
    assert is_signed_in(phone)
    form.submit(current=PASSWORD, password="a new password")

    assert (is_signed_in(bo), is_signed_in(phone)) == (True, False)
    assert try_password(phone, "bo").status_code == 422
    assert try_password(phone, "bo", "a new password").status_code == 303


def test_a_user_sees_their_devices_and_ends_one_or_all_the_others(app, ada, bo, stranger):
    phone, tablet = Visitor(app, "bo"), Visitor(app, "bo")
    try_password(stranger, "bo", address="198.51.100.7", headers={"User-Agent": FIREFOX})
    page = bo.open("/account")
    (entry,) = page.html.select("main li:-soup-contains('Firefox, Windows'):-soup-contains('198.51.100.7')")

    page.form("Sign out", within=entry).submit()
    assert [is_signed_in(device) for device in (stranger, phone, tablet)] == [False, True, True]

    page.form("Sign out all other devices").submit()
    assert [is_signed_in(device) for device in (phone, tablet, bo, ada)] == [False, False, True, True]


def test_a_disabled_user_is_told_so_only_with_the_right_password_and_keeps_their_chats(ada, bo):
    bo.ask("Keep this")
    admin_page(ada, bo).form("Disable and sign out").submit()

    assert "disabled" not in try_password(bo, "bo", "wrong password").text
    assert "This account is disabled" in try_password(bo, "bo").text

    admin_page(ada, bo).form("Enable").submit()
    try_password(bo, "bo")
    assert bo.open("/").questions == ["Keep this"]


def test_admin_rights_come_and_go_at_once(ada, bo):
    admin_page(ada, bo).form("Make admin").submit()
    assert bo.get("/admin").status_code == 200

    assert admin_page(ada, ada).form("Remove admin rights").submit().location == "/"
    assert ada.get("/admin").status_code == 404


def test_the_last_admin_who_can_sign_in_cannot_be_removed(ada, add_user, cli):
    cli("user", "disable", add_user("cy", admin=True))
    page = admin_page(ada, ada)

    for refused in (
        page.form("Remove admin rights").submit(),
        page.form("Disable and sign out").submit(),
        page.form("Delete this account").submit(username="ada"),
        ada.open("/account").form("Delete my account").submit(password=PASSWORD),
    ):
        assert refused.status_code == 409
        assert "ada is the only admin" in refused.text
    assert ada.get("/admin").status_code == 200


@pytest.mark.both_databases
def test_admins_who_all_step_down_at_once_leave_one(app):
    with app.app_context():
        names = [accounts.add_user(name, PASSWORD, admin=True).name for name in "abcdef"]
    admins = [Visitor(app, name) for name in names]
    steps = [
        partial(admin.post, f"/admin/users/{id_of(admin)}/{way}", data={"username": admin.name})
        for admin, way in zip(admins, ["demote", "disable", "delete"] * 2, strict=True)
    ]

    assert sorted(response.status_code for response in together(*steps)) == [303] * 5 + [409]
    assert sum(admin.get("/admin").status_code == 200 for admin in admins) == 1


@pytest.mark.both_databases
def test_deleting_an_account_leaves_no_row_or_file_of_it_and_touches_nobody_else(app, ada):
    ada.ask("Mine", files=(BytesIO(b"Ada's file"), "ada.txt"))
    before = everything_stored(app)
    with app.app_context():
        accounts.add_user("bo", PASSWORD)
    bo = Visitor(app, "bo")
    bo.ask("Binned", files=(BytesIO(b"Sent"), "sent.txt"))
    bo.post(f"{bo.chat_url}/delete")
    bo.new_chat(private=True)
    bo.ask("Private")
    bo.post("/attachments", data={"file": (BytesIO(b"Never sent"), "unsent.txt")})
    bo.post("/memory/notes", data={"text": "I avoid peanuts"})
    admin_page(ada, bo).form("Make a password-reset link").submit()
    form = bo.open("/account").form("Delete my account")

    assert form.submit(password="wrong password").status_code == 422
    assert len(everything_stored(app)[1]) == 3
    assert "are deleted" in bo.open(form.submit(password=PASSWORD).location).text

    assert everything_stored(app) == before


def test_a_deleted_accounts_saved_memories_do_not_stay_in_the_databases_files(ada, bo, tmp_path):
    bo.post("/memory/notes", data={"text": "I avoid peanuts"})
    assert files_holding(tmp_path, "I avoid peanuts")

    bo.open("/account").form("Delete my account").submit(password=PASSWORD)

    assert files_holding(tmp_path, "I avoid peanuts") == []


@pytest.mark.both_databases
def test_deleting_someone_in_mid_reply_hangs_up_on_the_model(app, ada, bo, stand_in, caplog):
    stand_in.will("Once upon", Event())
    bo.send("Tell me a story")
    bo.until(lambda page: page.turns[-1].answer)
    form = admin_page(ada, bo).form("Delete this account")

    assert "Nothing was deleted" in form.submit(username="ada").text
    assert form.submit(username="Bo").status_code == 303

    assert stand_in.last.hung_up.wait(10)
    assert not is_signed_in(bo)
    assert ada.ask("Still working?").status == "done"
    assert count(app, Turn) == 1
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


@pytest.mark.both_databases
@pytest.mark.parametrize("by_command", [False, True])
def test_disabling_someone_stops_their_running_and_waiting_messages(ada, bo, cli, stand_in, by_command):
    stand_in.will("Once upon", Event())
    for text in ("running", "waiting", "waiting too"):
        bo.send(text)
    bo.until(lambda page: page.turns[0].answer)

    if by_command:
        cli("user", "disable", "bo")
    else:
        admin_page(ada, bo).form("Disable and sign out").submit()

    assert stand_in.last.hung_up.wait(10)
    admin_page(ada, bo).form("Enable").submit()
    try_password(bo, "bo")
    assert [turn.status for turn in bo.settled().turns] == ["stopped"] * 3
    assert len(stand_in.requests) == 1
    bo.ask("back")
    assert stand_in.last.messages == [("user", "running"), ("model", "Once upon"), ("user", "back")]


def test_a_message_that_slips_in_as_its_sender_is_disabled_is_not_answered(app, bo, stand_in):
    stand_in.will(go_on := Event(), "done")
    bo.send("running")
    bo.send("slipped in")

    change_all(app, User, disabled=True)
    go_on.set()

    eventually(lambda: statuses(app) == ["done", "stopped"])
    assert len(stand_in.requests) == 1


def statuses(app):
    with app.app_context():
        return db.session.scalars(select(Turn.status).order_by(Turn.id)).all()


def test_the_list_of_people_comes_a_page_at_a_time(app, ada):
    with app.app_context():
        names = [accounts.add_user(f"User {number:02}", PASSWORD).name for number in range(60)]

    first = ada.open("/admin")
    second = ada.open(first.html.find("a", string="More people")["href"])

    shown = [[link.text for link in page.html.select("#by-user a")] for page in (first, second)]
    assert shown == [["ada", *names[:49]], names[49:]]


def test_admins_are_warned_of_a_proxy_that_the_settings_ignore(ada, start_app):
    forwarded = {"X-Forwarded-For": "198.51.100.7"}

    assert "FORGETMENOT_PROXIES" in ada.get("/admin", headers=forwarded).text
    assert "FORGETMENOT_PROXIES" not in ada.get("/admin").text
    assert "FORGETMENOT_PROXIES" not in ada.on(start_app(proxies=1)).get("/admin", headers=forwarded).text
