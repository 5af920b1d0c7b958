"""Grok's exports, from its own site and from X."""

from tests.transfer.chat_clients.samples import KEY, NOON, PNG, iso, ms
from tests.transfer.exports import encoded, zipped


def response(name, parent, sender, text, at, **more):
    time = {"$date": {"$numberLong": str(ms(at))}}
    fields = {"_id": name, "parent_response_id": parent, "sender": sender, "message": text}
    return {"response": fields | {"create_time": time} | more, "share_link": None}


def test_grok_keeps_branches_reasoning_and_files_and_loses_its_markup(bring, stored, answer):
    cited = '<grok:render card_id="1" type="x">\n<argument name="citation_id">6</argument>\n</grok:render>'
    artifact = (
        'Run:<xaiArtifact artifact_id="1" title="tea.py" contentType="text/python">\nbrew()\n</xaiArtifact>'
    )
    responses = [
        response("a1", "q", "ASSISTANT", f"Green.{cited}", 1, model="grok-4", thinking_trace="Hm"),
        response("q", None, "human", "Which?", 0, file_attachments=["gone", "list"]),
        response("q2", "a1", "human", "Draw it", 2),
        response("a2", "q2", "assistant", "", 3, generated_image_urls=["users/u/generated/cup/image.jpg"]),
        response("a3", "q", "assistant", artifact, 4, partial=True),
    ]
    chat = {"id": "c", "title": "Tea", "create_time": iso(), "leaf_response_id": "a2", "starred": True}
    folder = "ttl/30d/export_data/u/"
    export = {
        f"{folder}prod-grok-backend.json": {
            "conversations": [{"conversation": chat, "responses": responses}]
        },
        f"{folder}prod-mc-auth-mgmt-api.json": {"api_keys": [KEY]},
        f"{folder}prod-mc-asset-server/list/content": b"{ not JSON",
        f"{folder}prod-mc-asset-server//cup/content": PNG,
    }

    report = bring(zipped(export))

    assert (report.apps, report.problems, report.skipped) == (["Grok"], [], {"attachment": 2})
    assert stored() == {"Tea": [("Which?", "Green."), ("Draw it", "[Image]")]}
    assert answer("Green.") >= {"model": "grok-4", "time": NOON, "thought": "Hm", "pinned": True}.items()
    assert dict(answer("Green."))["files"] == [("file (2)", False, b"{ not JSON")]
    assert dict(answer("[Image]"))["files"] == [("image.jpg", True, PNG)]
    assert answer("Run:\n\n**tea.py**\n\n```python\nbrew()\n```") >= {"status": "stopped"}.items()


def test_groks_older_export_has_plain_times_and_other_names_for_its_ids(bring, stored, answer):
    asked = {"response_id": "q", "sender": "human", "message": "Which?", "create_time": iso()}
    answers = [
        asked | {"response_id": text, "parent_response_id": "q", "sender": "ASSISTANT", "message": text}
        for text in ("Green.", "Black.")
    ]
    responses = [{"response": each} for each in (asked, *answers)]

    bring({"conversations": [{"conversation": {"conversation_id": "c"}, "responses": responses}]})

    assert stored(every_version=True) == {"Which?": [("Which?", "Green."), ("Which?", "Black.")]}
    assert answer("Green.") >= {"time": NOON}.items()


def test_grok_in_an_archive_from_x_is_grouped_and_put_in_order(bring, stored):
    said = [("1", "Agent", "Black.", 1), ("1", "User", "Or?", 1), ("2", "User", "Hi", 0)]
    said += [("1", "Agent", "Green.", 0), ("1", "User", "Tea?", 0)]
    items = [
        {"grokChatItem": {"chatId": chat, "sender": {"name": sender}, "message": text, "createdAt": iso(at)}}
        for chat, sender, text, at in said
    ]
    script = b"window.YTD.grok_chat_item.part0 = " + encoded(items)

    bring(zipped({"data/grok-chat-item.js": script, "data/like.js": b"window.YTD.like.part0 = []"}))

    assert stored() == {"Tea?": [("Tea?", "Green."), ("Or?", "Black.")], "Hi": [("Hi", "")]}


def test_a_grok_chat_whose_older_messages_name_no_parents_stays_one_line(bring, stored):
    responses = [
        response("q", None, "human", "Which?", 0),
        response("a", None, "assistant", "Green.", 1),
        response("q2", "a", "human", "Why?", 2),
        response("a2", "q2", "assistant", "Lighter.", 3),
    ]

    bring({"conversations": [{"conversation": {"id": "c", "title": "Tea"}, "responses": responses}]})

    assert stored() == {"Tea": [("Which?", "Green."), ("Why?", "Lighter.")]}
