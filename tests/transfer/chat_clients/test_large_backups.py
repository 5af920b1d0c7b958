"""Backups that are far larger than one chat."""

import pytest

from tests.transfer.chat_clients.samples import lobe
from transfer import archive, json_records


@pytest.mark.parametrize("app_name", ["lobechat", "chatbox"])
def test_a_backup_may_be_far_larger_than_one_record(bring, monkeypatch, app_name):
    monkeypatch.setattr(archive, "PIECE", 500)
    monkeypatch.setattr(json_records, "CHAT_BYTES", 2000)
    rows = [lobe(f"q{n}", "user", "Which? " * 20, n, topicId=f"t{n}") for n in range(30)]
    sessions = {f"session:{row['id']}": {"id": row["id"], "name": "", "messages": [row]} for row in rows}
    backup = {"data": {"aiModels": rows, "messages": rows}} if app_name == "lobechat" else sessions

    report = bring(backup)

    assert (report.new_chats, report.problems) == (30, [])
