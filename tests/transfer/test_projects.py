"""Projects in exports, imports and backups."""

import json

import pytest

from tests.projects.steps import add_files, chat_titles, delete, file_names, project_ids, say, sent_with
from tests.transfer.conftest import rewrite
from tests.transfer.exports import unzipped

BOAT, ASK = "My boat is called Heron.", "What is my boat called?"
CLAUDE_PROJECT = {
    "uuid": "p-1",
    "name": "Sailing",
    "prompt_template": "Use knots.",
    "docs": [{"filename": "log.md", "content": "Left port at six."}],
}
CLAUDE_CHAT = {
    "uuid": "c-1",
    "name": "Tides",
    "project_uuid": "p-1",
    "chat_messages": [{"sender": "human", "text": "When is high tide?"}],
}


@pytest.fixture
def export(bo):
    """Of an account with a separate project that has one of everything, and an empty one."""
    project = bo.new_project("Sailing", instructions="Use knots.", separate="1")
    bo.new_project("Empty")
    add_files(bo, project, {"log.txt": "Left port at six."})
    say(bo, BOAT, project)
    say(bo, "Remember that the gate code is Egret.", project)
    rewrite(bo, bo.open("/memory").html.select_one("textarea[name^=note-]").text, "The gate code is Stork.")
    return bo.get("/export").data


def undo(visitor):
    assert visitor.open("/transfer").form("Undo this import").submit().status_code == 303


@pytest.mark.both_databases
def test_a_project_arrives_whole_separate_and_once(ada, bring, export, stand_in):
    reports = [bring(export, "export.zip") for _ in range(2)]

    ids = project_ids(ada)
    assert (list(ids), [report.projects for report in reports]) == (["Empty", "Sailing"], [2, 0])
    assert (len(chat_titles(ada, ids["Sailing"])), file_names(ada, ids["Sailing"])) == (2, ["log.txt"])
    outside, inside = (sent_with(ada, stand_in, ASK, project) for project in (None, ids["Sailing"]))
    for text in ("Heron", "Stork", "Use knots.", "Left port at six."):
        assert (text in inside, text in outside) == (True, False)


def test_importing_again_brings_back_nothing_that_was_changed_or_deleted(bo, bring, export, stand_in):
    ids = project_ids(bo)
    bo.open(f"/p/{ids['Sailing']}").form("Delete").submit()
    bo.post(f"/p/{ids['Sailing']}", data={"name": "Rowing", "instructions": ""})
    delete(bo, ids["Empty"], "keep")

    bring(export, "export.zip", user="bo")

    assert project_ids(bo) == {"Rowing": ids["Sailing"]}
    assert file_names(bo, ids["Sailing"]) == []


def test_a_chat_that_is_exported_alone_stays_separate(ada, bo, bring, stand_in):
    say(bo, BOAT, bo.new_project("Sailing", separate="1"))

    bring(json.loads(unzipped(bo.get("/export").data)["chats.json"])[0])

    assert list(project_ids(ada)) == ["Sailing"]
    assert "Heron" not in sent_with(ada, stand_in, ASK)


def test_a_project_that_became_separate_there_adds_nothing_to_shared_memory_here(ada, bo, bring, stand_in):
    say(bo, "Hello", project := bo.new_project("Sailing"))
    bring(bo.get("/export").data, "export.zip")
    assert ada.post(f"/p/{project_ids(ada)['Sailing']}", data={"name": "Boats"}).status_code == 303
    bo.post(f"/p/{project}", data={"separate": 1})
    say(bo, BOAT, project)
    say(bo, "Remember that the gate code is Egret.", project)
    rewrite(bo, bo.open("/memory").html.select_one("textarea[name^=note-]").text, "The gate code is Stork.")

    assert bring(bo.get("/export").data, "export.zip").new_turns == 2

    outside = sent_with(ada, stand_in, ASK)
    assert [word for word in ("Heron", "Egret", "Stork") if word in outside] == []


def test_what_a_chat_gained_in_a_separate_project_there_is_not_shared_here(ada, bo, bring, stand_in):
    chat = say(bo, "Hello")
    bring(bo.get("/export").data, "export.zip")
    bo.move_chat(chat, bo.new_project("Sailing", separate="1"))
    bo.ask(BOAT)
    bo.ask("Remember that the gate code is Egret.")

    assert bring(bo.get("/export").data, "export.zip").new_turns == 2

    outside = sent_with(ada, stand_in, ASK)
    assert [word for word in ("Heron", "Egret") if word in outside] == []


@pytest.mark.both_databases
def test_an_undo_takes_projects_back_and_the_same_file_returns_them(ada, bring, export):
    for _ in range(2):
        bring(export, "export.zip")
        ids = project_ids(ada)
        assert (len(chat_titles(ada, ids["Sailing"])), file_names(ada, ids["Sailing"])) == (2, ["log.txt"])

        undo(ada)
        assert project_ids(ada) == {}


def test_an_undo_keeps_a_project_that_has_been_used_since(ada, bring, export):
    bring(export, "export.zip")
    project = project_ids(ada)["Sailing"]
    say(ada, "Hello", project)

    undo(ada)

    assert project_ids(ada) == {"Sailing": project}
    assert (chat_titles(ada, project), file_names(ada, project)) == (["Hello"], ["log.txt"])


def test_an_undo_keeps_the_project_of_an_edited_memory_or_a_token(ada, bring, cli, export, stand_in):
    bring(export, "export.zip")
    ids = project_ids(ada)
    rewrite(ada, "The gate code is Stork.", "The gate code is Crane.")
    assert cli("token", "add", "Editor", "--user", "ada", "--reach", "Empty").exit_code == 0

    undo(ada)

    assert project_ids(ada) == ids
    assert "Crane" in sent_with(ada, stand_in, "Hello", ids["Sailing"])


@pytest.mark.parametrize("order", [1, -1])
def test_claudes_projects_and_chats_meet_in_either_order(ada, bring, stand_in, order):
    guide = {"uuid": "p-0", "name": "How to use Claude", "is_starter_project": True, "docs": []}

    for records in [[CLAUDE_CHAT], [guide, CLAUDE_PROJECT]][::order]:
        assert bring(records).problems == []

    [(name, project)] = project_ids(ada).items()
    assert (name, chat_titles(ada, project), file_names(ada, project)) == ("Sailing", ["Tides"], ["log.md"])
    assert "Use knots." in sent_with(ada, stand_in, "Hello", project)


def test_undoing_the_import_that_filled_a_project_in_empties_it_again(ada, bring):
    bring([CLAUDE_CHAT])
    bring([CLAUDE_PROJECT])

    undo(ada)

    [(name, project)] = project_ids(ada).items()
    assert (name, file_names(ada, project)) == ("Imported project: Tides", [])


def _chatgpt(number, **fields):
    message = {"author": {"role": "user"}, "content": {"parts": ["Hello"]}}
    return {"id": str(number), "title": f"Chat {number}", "mapping": {"m": {"message": message}}, **fields}


def _open_webui(number, **fields):
    chat = {"history": {"messages": {"m": {"role": "user", "content": "Hello"}}}}
    return {"id": str(number), "title": f"Chat {number}", "chat": chat, **fields}


def _librechat(number, **fields):
    return {
        "conversationId": str(number),
        "title": f"Chat {number}",
        "messages": [{"isCreatedByUser": True, "text": "Hello"}],
        **fields,
    }


@pytest.mark.parametrize(
    ("chat", "inside", "outside", "name"),
    [
        (_chatgpt, {"gizmo_id": "g-p-1"}, {"gizmo_id": "g-custom"}, "Imported project: Chat 1"),
        (_open_webui, {"folder_id": "f-1"}, {"folder_id": None}, "Imported project: Chat 1"),
        (_open_webui, {"meta": {"tags": ["sea", "boats"]}}, {"meta": {"tags": [None, 3]}}, "sea"),
        (_librechat, {"options": {"tags": ["sea"]}}, {"options": {"tags": "sea"}}, "sea"),
    ],
)
def test_folders_tags_and_projects_of_other_apps_become_projects(ada, bring, chat, inside, outside, name):
    assert bring([chat(1, **inside), chat(2, **inside), chat(3, **outside)]).new_chats == 3

    assert list(project_ids(ada)) == [name]
    assert sorted(chat_titles(ada, project_ids(ada)[name])) == ["Chat 1", "Chat 2"]
