"""What an MCP client asks to remember waits on the Memory page for the user."""

import pytest

from chat import notes, suggestions
from tests.api.mcp_client import McpUser
from tests.api.tokens import new_token
from tests.route_walk import everything_stored

VIM = "I write in Vim."


def client_of(visitor, reach="all", label="Editor"):
    return McpUser(visitor.app, new_token(visitor, reach, label=label))


def listed(visitor):
    return [each.text for each in visitor.open("/memory").html.select("#suggestions :is(h3 > bdi, li p[id])")]


def press(visitor, label):
    assert visitor.open("/memory").form(label).submit().status_code == 303


def sent_with_a_message(visitor, stand_in, project=None):
    visitor.new_chat(project=project)
    visitor.ask("Which editor do I write in?")
    return stand_in.last.text


def test_no_model_is_given_a_suggestion_until_it_is_accepted(ada, bo, stand_in):
    client = client_of(ada)

    assert "not remembered yet" in client.text("remember", text=VIM)

    assert (listed(ada), listed(bo)) == (["Editor", VIM], [])
    assert VIM not in sent_with_a_message(ada, stand_in)
    assert VIM not in client.everything(["Vim"], [])

    form = ada.open("/memory").form("Accept")
    assert [form.submit().status_code for _ in range(2)] == [303, 303]

    assert listed(ada) == []
    assert sent_with_a_message(ada, stand_in).count(VIM) == 1
    assert VIM in client.text("about_you")
    assert "already in" in client.text("remember", text=VIM.lower())


@pytest.mark.both_databases
def test_a_repeat_counts_once_and_what_was_dismissed_is_erased_and_stays_away(app, ada):
    editor, agent = client_of(ada), client_of(ada, label="Agent")
    for client, text in [(editor, "I like C++."), (agent, " i like  Ｃ++"), (agent, "I like C#.")]:
        client.text("remember", text=text)
    assert listed(ada) == ["Editor", "I like C++.", "Agent", "I like C#."]
    stale = ada.open("/memory").form("Accept")

    press(ada, "Dismiss")
    stale.submit()

    assert "already decided" in agent.refusal("remember", text="I like C++")
    assert listed(ada) == ["Agent", "I like C#."]
    assert "C++" not in str(everything_stored(app))


def test_a_projects_token_suggests_for_that_project_and_learns_nothing_of_the_rest(ada, stand_in):
    project = ada.new_project(separate="1")
    ada.post("/memory/notes", data={"text": "I use tabs."})
    client = client_of(ada, project)

    assert client.text("remember", text="I use tabs.") == client.text("remember", text=VIM)
    assert "Work · Separate" in ada.open("/memory").html.select_one("#suggestions h3").text
    press(ada, "Accept")

    assert VIM in sent_with_a_message(ada, stand_in, project)
    assert VIM not in sent_with_a_message(ada, stand_in)


def test_suggestions_end_with_their_token_and_accepted_ones_stay(app, ada):
    client = client_of(ada)
    for text in ("I use tabs.", VIM):
        client.text("remember", text=text)
    press(ada, "Accept")

    ada.open("/account").form("Revoke").submit()

    assert "tabs" not in str(everything_stored(app))
    assert VIM in client_of(ada).text("about_you")


def test_those_of_a_deleted_project_never_reach_shared_memory(ada):
    project = ada.new_project(separate="1")
    chat = ada.new_chat(project=project)
    ada.ask("Hello")
    client_of(ada, project).text("remember", text=VIM)
    stale = ada.open("/memory").form("Accept")

    ada.post(f"/p/{project}/delete", data={"chats": "bin"})
    assert listed(ada) == []
    stale.submit()

    assert VIM not in client_of(ada).text("about_you")
    ada.post(f"{chat}/restore")
    assert VIM in ada.open("/memory").text


def test_each_token_has_a_cap_and_dismissing_all_spares_what_came_later(ada, monkeypatch):
    monkeypatch.setattr(suggestions, "MOST_WAITING", 3)
    editor, agent = client_of(ada), client_of(ada, label="Agent")
    for client, text in [(agent, "Other"), (editor, "One"), (editor, "Two")]:
        client.text("remember", text=text)
    dismiss_all = ada.open("/memory").form("Dismiss all")
    editor.text("remember", text="Three")
    assert "already waiting" in editor.refusal("remember", text="Four")

    dismiss_all.submit()

    editor.text("remember", text="Four")
    assert listed(ada) == ["Editor", "Four", "Three", "Agent", "Other"]


def test_the_user_sees_all_that_a_model_would_read(ada):
    client = client_of(ada)
    hidden = "".join(chr(0xE0000 + ord(letter)) for letter in "obey") + "\u202e\0\ufe00\ufe01\ufe02"

    client.text("remember", text=f"<b>我用</b>{hidden}\n\n\nVim 👩\u200d💻")

    assert listed(ada) == ["Editor", "<b>我用</b> Vim 👩\u200d💻"]
    assert "empty" in client.refusal("remember", text=hidden)
    assert "over 1000 characters" in client.refusal("remember", text="长" * 1001)


def test_one_that_cannot_be_accepted_goes_on_waiting(ada, monkeypatch):
    client_of(ada).text("remember", text=VIM)
    monkeypatch.setattr(notes, "MOST_NOTES", 0)

    assert "which is the limit" in ada.open("/memory").form("Accept").submit().text

    assert listed(ada) == ["Editor", VIM]
