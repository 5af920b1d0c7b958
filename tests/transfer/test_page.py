"""The import and export page."""

import io

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from accounts import find_user
from database import Clock, db, rows_changed, writing
from models import Import
from tests.servers import eventually
from tests.transfer.exports import chatgpt, encoded, zipped
from transfer import jobs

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
