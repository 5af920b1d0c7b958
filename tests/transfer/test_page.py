"""The import and export page."""

import io
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from playwright.sync_api import expect
from sqlalchemy import update
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

from accounts import find_user
from config import load_settings
from database import Clock, db, rows_changed, writing
from models import Import
from tests.servers import eventually
from tests.transfer.exports import chatgpt, encoded, unzipped, zipped
from tests.visitor import PASSWORD, Visitor
from transfer import jobs
from transfer.writer import ChatWriter

EXPORT = zipped({"conversations.json": [chatgpt("Tea", "Green?", "Yes."), chatgpt("Nothing")]})


def upload(visitor, content, name="export.zip"):
    return visitor.post("/import", data={"file": (io.BytesIO(content), name)})


def outcome(visitor):
    return eventually(lambda: "Last import" in (page := visitor.open("/transfer")).text and page)


@pytest.mark.both_databases
def test_an_upload_is_imported_and_any_worker_shows_the_report_to_its_owner(ada, bo, start_app, tmp_path):
    elsewhere = ada.on(start_app())
    before = set((tmp_path / "data").iterdir())

    assert upload(ada, EXPORT, "<b>我的</b>.zip").status_code == 303

    assert elsewhere.open("/transfer").html.select_one("noscript meta[http-equiv=refresh]")
    page = outcome(elsewhere)
    assert "Last import: <b>我的</b>.zip" in page.text
    assert "Chats imported: 1" in page.text
    assert "Skipped chats with no messages: 1" in page.text
    assert "Tea" in page.chat_list
    assert "Last import" not in bo.open("/transfer").text
    assert set((tmp_path / "data").iterdir()) == before


def test_a_cut_upload_names_the_cause_and_what_was_imported(ada):
    upload(ada, encoded([chatgpt("Tea", "a", "b"), chatgpt("Rain", "c", "d")])[:-20], "conversations.json")

    page = outcome(ada)

    assert "cut short" in page.html.select_one(".notice.error").text
    assert "Chats imported: 1" in page.text


def test_a_running_import_holds_off_the_next_until_it_has_gone_silent(app, ada):
    with app.app_context(), writing():
        db.session.add(Import(user_id=find_user("ada").id, file_name="a.zip", percent=40, heartbeat=Clock()))

    assert ada.open("/transfer").html.select_one("progress")["value"] == "40"
    assert upload(ada, EXPORT).status_code == 409

    with app.app_context(), writing():
        rows_changed(update(Import).values(heartbeat=Clock() - jobs.TIMEOUT_SECONDS))

    page = ada.open("/transfer")
    assert "interrupted" in page.text
    assert page.form("Import").action == "/import"


def test_a_missing_or_oversized_upload_is_refused(ada, monkeypatch):
    monkeypatch.setattr("views.transfer.UPLOAD_BYTES", 1000)

    missing, oversized = ada.post("/import"), upload(ada, b"x" * 2000)

    assert (missing.status_code, oversized.status_code) == (422, 413)
    assert "Choose a file" in missing.text
    assert "Zip only the chat files" in oversized.text


def test_in_a_browser_the_report_and_the_new_chats_appear_by_themselves(page):
    page.goto("/transfer")
    page.set_input_files(
        "[name=file]", {"name": "export.zip", "mimeType": "application/zip", "buffer": EXPORT}
    )

    page.get_by_role("button", name="Import", exact=True).click()

    expect(page.locator("#chat-list")).to_contain_text("Tea")
    expect(page.locator("#latest-import")).to_contain_text("Chats imported: 1")


class HeldBody(io.BytesIO):
    """An upload whose bytes arrive only when `gate` opens."""

    def __init__(self, gate):
        self.boundary, body = encode_multipart({"file": FileStorage(io.BytesIO(EXPORT), "export.zip")})
        super().__init__(body)
        self.gate, self.asked_for = gate, Event()

    def readinto(self, buffer):
        self.asked_for.set()
        assert self.gate.wait(30)
        return super().readinto(buffer)

    def send(self, visitor):
        content_type = f"multipart/form-data; boundary={self.boundary}"
        return visitor.post("/import", input_stream=self, content_type=content_type).status_code


@pytest.mark.both_databases
def test_uploads_past_the_limit_are_refused_before_a_byte_is_read(app, ada, add_user):
    visitors = [ada, ada.on(app), *(Visitor(app, add_user(name)) for name in ("bo", "cy", "di"))]
    bodies = [HeldBody(gate) for gate in [Event()] * len(visitors)]

    with ThreadPoolExecutor(len(visitors)) as pool:
        answers = [pool.submit(body.send, visitor) for body, visitor in zip(bodies, visitors, strict=True)]
        eventually(
            lambda: all(
                answer.done() or body.asked_for.is_set() for answer, body in zip(answers, bodies, strict=True)
            )
        )
        admitted = [
            visitor for visitor, body in zip(visitors, bodies, strict=True) if body.asked_for.is_set()
        ]
        bodies[0].gate.set()

    assert len({visitor.name for visitor in admitted}) == len(admitted) == jobs.AT_ONCE
    assert sorted(answer.result() // 100 for answer in answers) == [3, 3, 4, 4, 4]
    assert all("Chats imported: 1" in outcome(visitor).text for visitor in admitted)


def test_an_upload_that_stalls_gives_up_its_place(app, ada):
    body = HeldBody(Event())
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(body.send, ada.on(app))
        assert body.asked_for.wait(30)
        assert ada.post("/import?check").status_code == 409
        with app.app_context(), writing():
            rows_changed(update(Import).values(heartbeat=Clock() - jobs.TIMEOUT_SECONDS))
        assert ada.post("/import?check").status_code == 204
        body.gate.set()

    assert answer.result() == 408


@pytest.mark.parametrize("locked_from", ["the start", "the first chat"])
def test_an_import_says_so_when_sqlite_stays_locked(add_user, cli, monkeypatch, tmp_path, locked_from):
    add_user("ada")
    (tmp_path / "export.zip").write_bytes(EXPORT)
    monkeypatch.setattr("database.WRITE_WAIT_SECONDS", 0.05)
    add = ChatWriter.add

    with closing(sqlite3.connect(load_settings().database.database)) as other:

        def lock_then_add(writer, parsed):
            if not other.in_transaction:
                other.execute("BEGIN IMMEDIATE")
            add(writer, parsed)

        with monkeypatch.context() as patch:
            patch.setattr(ChatWriter, "add", lock_then_add)
            if locked_from == "the start":
                other.execute("BEGIN IMMEDIATE")
            result = cli("import", "export.zip", "--user", "ada")

    assert (result.exit_code, "The database is busy" in result.stderr) == (1, True)
    assert "Chats imported: 1" in cli("import", "export.zip", "--user", "ada").stdout


def sign_in_again(page):
    page.fill("[name=username]", "ada")
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")


def test_after_the_sign_in_has_ended_a_download_carries_on_and_an_import_says_so(page):
    page.goto("/transfer")
    page.context.clear_cookies()
    page.get_by_role("link", name="Download my data").click()
    with page.expect_download() as download:
        sign_in_again(page)
    assert "chats.json" in unzipped(download.value.path().read_bytes())

    page.context.clear_cookies()
    page.set_input_files(
        "[name=file]", {"name": "export.zip", "mimeType": "application/zip", "buffer": EXPORT}
    )
    page.get_by_role("button", name="Import", exact=True).click()
    sign_in_again(page)

    expect(page.locator(".notice.error")).to_contain_text("the file was not imported")
