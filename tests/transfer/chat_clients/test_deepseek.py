"""DeepSeek's exports."""

from tests.transfer.chat_clients.samples import NOON, PNG, iso
from tests.transfer.exports import deepseek, zipped


def test_deepseeks_file_for_each_chat_adds_to_its_older_export(bring, stored, answer):
    def message(number, parent, *fragments, status="FINISHED"):
        listed = [{"type": f[0], "content": f[1]} if type(f) is tuple else f for f in fragments]
        return {
            "id": number,
            "parent_id": parent,
            "status": status,
            "inserted_at": iso(),
            "fragments": listed,
        }

    asked, answered = ("REQUEST", "几度？"), (("THINK", "想一想"), ("RESPONSE", "八十"))
    path = "chat_sessions/茶_files/f_茶.png"
    files = [{"file_name": "茶.png", "export_path": path}, {"file_name": "茶.pdf", "export_path": None}]
    messages = [
        message(1, None, {"type": "FILE", "files": files}, asked),
        message(2, 1, *answered),
        message(3, 1, ("RESPONSE", "一百"), status="INCOMPLETE"),
        message(4, 1, ("TEMPLATE_RESPONSE", "服务器繁忙"), status="FAILED"),
    ]
    listed = {"id": "茶", "title": "茶", "inserted_at": iso()}
    export = {
        "manifest.json": {"export_format_version": 3},
        "chat_sessions/茶.json": listed | {"current_message_id": 2, "messages": messages},
        "chat_session_index.json": [listed | {"message_count": 4}],
        path: PNG,
    }

    report = bring(zipped(export))

    assert (report.apps, report.new_turns, report.skipped) == (["DeepSeek"], 2, {"hidden": 1, "media": 1})
    assert stored() == {"茶": [("几度？", "八十")]}
    assert answer("八十") >= {"thought": "想一想", "time": NOON}.items()
    assert answer("一百") >= {"status": "stopped", "files": [("茶.png", False, PNG)]}.items()
    older = bring([deepseek("茶", (None, asked), (1, *answered))])
    assert (older.known_turns, older.new_turns) == (1, 0)
