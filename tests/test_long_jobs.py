"""Large deletions and undos go on after their request, show how far they are, and survive a crash."""

from threading import Event
from unittest.mock import Mock

import pytest
from sqlalchemy import select

from accounts import find_user
from chat import bin
from database import db, now
from long_jobs import running
from models import Chat, LongJob, User
from tests.accounts.steps import admin_page, change_all, count
from tests.seeding import seed_chat
from tests.servers import eventually
from tests.visitor import HTMX, PASSWORD
from transfer import jobs, undoing


@pytest.fixture(autouse=True)
def every_job_is_large(monkeypatch):
    monkeypatch.setattr(running, "MOST_WORK_IN_A_REQUEST", 0)


def outcome(visitor, response):
    assert response.location.startswith("/progress/")
    eventually(lambda: visitor.get(response.location, headers=HTMX).headers.get("HX-Refresh"), 120)
    return visitor.open(response.location).html.select_one("main .stack [role=status]").text


def resume(app):
    change_all(app, LongJob, alive_at=now() - running.ABANDONED_AFTER)
    with app.app_context():
        running.resume_abandoned()


def test_someone_who_deletes_their_account_follows_it_signed_out(app, ada, bo):
    seed_chat(app, 2, name="bo")

    response = bo.post("/account/delete", data={"password": PASSWORD})

    assert bo.get("/new").location.startswith("/login")
    assert outcome(bo, response) == "The account and everything in it are deleted."
    assert (count(app, User), count(app, Chat)) == (1, 0)


@pytest.mark.both_databases
def test_a_job_that_died_half_way_shows_its_progress_and_is_taken_up_again(app, ada, bo, monkeypatch):
    for _ in range(2):
        seed_chat(app, 2, name="bo")

    def erase_and_die(chat, *_others):
        bin.erase(chat)
        raise RuntimeError

    def delete():
        return admin_page(ada, bo).form("Delete this account").submit(username="bo")

    with monkeypatch.context() as patched:
        patched.setattr("accounts.management.erase", erase_and_die)
        response = delete()
        eventually(lambda: "being tried again" in ada.open(response.location).text)

    assert ada.open(response.location).html.progress["value"] == "50"
    assert delete().location == response.location
    assert "is being deleted" in admin_page(ada, bo).form("Enable").submit().text

    resume(app)

    assert outcome(ada, response) == "The account and everything in it are deleted."
    assert (count(app, User), count(app, Chat)) == (1, 0)


def test_emptying_the_bin_leaves_other_chats(app, ada):
    kept, binned = seed_chat(app, 2), seed_chat(app, 2)
    ada.post(f"{binned}/delete")

    assert (
        outcome(ada, ada.open("/bin").form("Empty the bin").submit()) == "The chats are permanently deleted."
    )
    assert (count(app, Chat), ada.get(kept).status_code) == (1, 200)


@pytest.mark.parametrize(("choice", "status"), [("keep", 200), ("bin", 404)])
def test_deleting_a_project(app, ada, choice, status):
    project, chat = ada.new_project(), seed_chat(app, 1)
    ada.move_chat(chat, project)

    assert "The project is deleted" in outcome(ada, ada.post(f"/p/{project}/delete", data={"chats": choice}))
    assert (ada.get(f"/p/{project}").status_code, ada.get(chat).status_code) == (404, status)


def test_an_import_waits_for_an_undo_which_would_take_its_chats_again(
    app, ada, bo, cli, tmp_path, monkeypatch
):
    seed_chat(app, 1, name="bo")
    (file := tmp_path / "export.zip").write_bytes(bo.get("/export").data)
    assert cli("import", file, "--user", "ada").exit_code == 0
    release, undo = Event(), undoing.undo
    monkeypatch.setattr(undoing, "undo", lambda *arguments: release.wait(60) and undo(*arguments))
    response = ada.open("/transfer").form("Undo this import").submit()

    statuses = [visitor.post("/import?check").status_code for visitor in (ada, bo)]
    refused = cli("import", file, "--user", "ada")
    release.set()

    assert outcome(ada, response) == "The import is undone."
    assert (statuses, refused.exit_code) == ([409, 204], 1)
    assert ada.post("/import?check").status_code == 204


def test_a_job_that_keeps_failing_ends_and_can_be_asked_for_again(app, ada, bo, cli, tmp_path, monkeypatch):
    seed_chat(app, 1, name="bo")
    (file := tmp_path / "export.zip").write_bytes(bo.get("/export").data)
    assert cli("import", file, "--user", "ada").exit_code == 0

    def failures():
        with app.app_context():
            return db.session.scalar(select(LongJob.failures))

    with monkeypatch.context() as patched:
        patched.setattr(undoing, "_move_to_bin", Mock(side_effect=RuntimeError))
        response = ada.open("/transfer").form("Undo this import").submit()
        for attempt in range(1, running.MOST_FAILURES):
            eventually(lambda attempt=attempt: failures() == attempt)
            assert ada.post("/import?check").status_code == 409
            resume(app)

        assert "only partly done" in outcome(ada, response)

    assert ada.post("/import?check").status_code == 204
    assert outcome(ada, ada.open("/transfer").form("Undo this import").submit()) == "The import is undone."


def test_an_undo_waits_for_a_later_import(app, ada, bo, cli, tmp_path):
    seed_chat(app, 1, name="bo")
    (file := tmp_path / "export.zip").write_bytes(bo.get("/export").data)
    assert cli("import", file, "--user", "ada").exit_code == 0
    form = ada.open("/transfer").form("Undo this import")
    with app.app_context():
        jobs.Upload(find_user("ada"))

    assert form.submit().status_code == 409
