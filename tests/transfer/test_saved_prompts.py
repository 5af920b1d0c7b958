"""Saved prompts in exports and imports."""

from long_jobs import running
from tests.chat.test_saved_prompts import editor, offered, save
from tests.test_long_jobs import outcome


def test_prompts_travel_once_and_an_undo_keeps_what_was_edited(ada, bo, bring, monkeypatch):
    save(bo, "brief", "Be brief")
    save(bo, "翻译", "翻译成英文：\n")
    export = bo.get("/export").data

    assert bring(export, "bo.zip").saved_prompts == 2
    assert offered(ada) == offered(bo)

    editor(ada).submit(name="brief", text="Mine")
    monkeypatch.setattr(running, "MOST_WORK_IN_A_REQUEST", 0)
    assert outcome(ada, ada.open("/transfer").form("Undo this import").submit()) == "The import is undone."
    assert offered(ada) == [("brief", "Mine")]

    reports = [bring(export, "bo.zip") for _ in range(2)]
    assert [report.saved_prompts for report in reports] == [1, 0]
    assert reports[0].skipped == {"deleted_saved_prompt": 1}
    assert offered(ada) == [("brief", "Mine"), ("翻译", "翻译成英文：\n")]
