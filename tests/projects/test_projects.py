"""Making, changing and deleting projects."""

import pytest
from sqlalchemy import func, select

from database import db
from models import Attachment, Note, Project, User
from tests.projects.steps import add_files, chat_titles, delete, file_names, project_ids, say, sent_with


def count(app, table):
    with app.app_context():
        return db.session.scalar(select(func.count()).select_from(table))


def test_a_project_gives_its_instructions_to_its_own_chats_only(ada, stand_in):
    project = ada.new_project("Garden", instructions="Use Latin plant names.")

    assert "Use Latin plant names." in sent_with(ada, stand_in, "What grows in shade?", project)
    assert "Latin" not in sent_with(ada, stand_in, "Hello there")
    assert chat_titles(ada, project) == ["What grows in shade?"]
    assert ada.open().html.select_one(f"nav a[href='/p/{project}']").text == "Garden"


def test_editing_a_project_changes_the_next_request(ada, stand_in):
    project = ada.new_project("Garden", instructions="Use Latin plant names.")
    say(ada, "What grows in shade?", project)

    ada.open(f"/p/{project}").form("Save").submit(name="<b>Yard</b>", instructions="Be brief.")
    ada.ask("And in sun?")

    assert "Be brief." in stand_in.last.text
    assert "Latin" not in stand_in.last.text
    assert ada.open().html.select_one("#chat-header .project").text == "<b>Yard</b>"


@pytest.mark.parametrize("fields", [{"name": " "}, {"name": "Garden", "instructions": "Keep this" * 3000}])
def test_a_refused_project_keeps_what_was_typed(ada, fields):
    response = ada.post("/projects", data={"instructions": "Keep this", **fields})

    assert response.status_code in {413, 422}
    assert "Keep this</textarea>" in response.text
    assert project_ids(ada) == {}


def test_chats_move_in_and_out(ada):
    project = ada.new_project()
    urls = [say(ada, "First"), say(ada, "Second")]

    ada.post("/chats/move", data={"chat": [url.removeprefix("/c/") for url in urls], "project": project})
    assert chat_titles(ada, project) == ["Second", "First"]

    ada.open(f"{urls[0]}/move").form("Move").submit(project="")
    assert chat_titles(ada, project) == ["Second"]


def test_nobody_can_use_anothers_project(ada, bo, stand_in):
    project = ada.new_project(instructions="The code is 4711.")
    own = say(bo, "Hello").removeprefix("/c/")
    bo.new_chat()

    assert bo.get(f"/new?project={project}").status_code == 404
    assert bo.send("Hello again", project=project).status_code == 404
    assert bo.post("/chats/move", data={"chat": own, "project": project}).status_code == 404
    assert len(stand_in.requests) == 1


def test_a_first_message_to_a_deleted_project_is_refused(ada, stand_in):
    project = ada.new_project(separate="1")
    ada.new_chat(project=project)
    delete(ada, project, "keep")

    assert "has been deleted" in ada.send("My boat is Heron").text
    assert stand_in.requests == []


def test_deleting_asks_and_says_what_keeping_a_separate_projects_chats_means(ada):
    project = ada.new_project(separate="1")
    say(ada, "Hello", project)

    assert "can come up in your other chats" in ada.open(f"/p/{project}/delete").text
    assert ada.post(f"/p/{project}/delete").status_code == 400
    assert chat_titles(ada, project) == ["Hello"]


@pytest.mark.both_databases
def test_kept_chats_join_shared_memory_and_the_files_go(ada, app, stand_in):
    project = ada.new_project(separate="1")
    say(ada, "My boat is called Heron.", project)
    add_files(ada, project, {"log.txt": "Left port at six."})

    delete(ada, project, "keep")

    assert "Heron" in sent_with(ada, stand_in, "What is my boat called?")
    assert (count(app, Project), count(app, Attachment)) == (0, 0)
    assert list(app.config["SETTINGS"].attachments_dir.iterdir()) == []


@pytest.mark.both_databases
def test_a_restored_chat_brings_back_its_project_still_separate(ada, stand_in):
    project = ada.new_project(separate="1")
    url = say(ada, "My boat is called Heron.", project)
    add_files(ada, project, {"log.txt": "Left port at six."})

    delete(ada, project, "bin")
    assert project_ids(ada) == {}
    assert ada.get(url).status_code == 404
    ada.post(f"{url}/restore")

    assert file_names(ada, project) == ["log.txt"]
    assert "Heron" not in sent_with(ada, stand_in, "What is my boat called?")
    assert "Heron" in sent_with(ada, stand_in, "What is my boat called?", project)


def test_a_stale_page_hands_back_the_note_of_an_erased_project_and_does_not_share_it(ada, app):
    url = say(ada, "Remember that my boat is called Heron.", project := ada.new_project(separate="1"))
    field = ada.open("/memory").html.select_one("textarea[name^=note-]")["name"]
    delete(ada, project, "bin")
    ada.post(f"{url}/erase")

    response = ada.post("/memory/notes", data={field: "My boat is Egret."})

    assert (response.status_code, count(app, Note)) == (409, 0)
    assert "My boat is Egret." in response.text


def test_erasing_its_last_chat_erases_a_deleted_project_with_its_files_and_notes(ada, app):
    project = ada.new_project(separate="1")
    url = say(ada, "Remember that my boat is called Heron.", project)
    field = ada.open("/memory").html.select_one("textarea[name^=note-]")["name"]
    ada.post("/memory/notes", data={field: "My boat is Egret."})
    add_files(ada, project, {"log.txt": "Left port at six."})
    delete(ada, project, "bin")

    ada.post(f"{url}/erase")

    assert [count(app, table) for table in (Project, Attachment, Note)] == [0, 0, 0]
    with app.app_context():
        assert db.session.scalar(select(User.stored_bytes)) == 0


@pytest.mark.both_databases
def test_deleting_an_account_leaves_nothing_of_its_projects(ada, bo, app, cli):
    project = bo.new_project()
    say(bo, "Hello", project)
    add_files(bo, project, {"log.txt": "Left port at six."})

    result = cli("user", "delete", "bo", "--yes")

    assert result.exit_code == 0, result.output
    assert count(app, Project) == 0
    assert list(app.config["SETTINGS"].attachments_dir.iterdir()) == []
