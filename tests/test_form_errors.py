"""A refused form comes back on its own page, with its error and what was typed."""

import pytest

from tests.accounts.steps import admin_page
from tests.visitor import PASSWORD, Page, Visitor

TOO_LONG = "w" * 20_001


def refused(form, complaint, **fields):
    """The same form on the page that answers it."""
    response = form.submit(**fields)
    page = Page(form.visitor, response).html
    assert 400 <= response.status_code < 500
    assert page.select_one("#chat-list")
    (error,) = page.select("form .notice.error")
    assert complaint in error.text
    assert error.find_parent("form")["action"] == form.action
    return error.find_parent("form")


def test_settings_keep_every_field(ada):
    fields = {"timezone": "Mars/Olympus", "thinking": "high", "language": "zh"}

    form = refused(ada.open("/settings").form("Save"), "time zone", **fields)

    assert {"high", "zh"} <= {option["value"] for option in form.select("option[selected]")}
    assert not ada.open("/settings").html.select("[value=high][selected]")


def test_a_chats_settings_keep_their_switches(ada):
    ada.ask("hello")
    settings = ada.open(f"{ada.chat_url}/settings").form("Save")

    form = refused(settings, "20,000", instructions=TOO_LONG, whole_chat="1", recall_on="0")

    assert form.textarea.text == TOO_LONG
    assert [box["name"] for box in form.select("input[checked]")] == ["whole_chat"]


def test_an_edit_keeps_its_text(ada):
    url, text = f"{ada.ask('hello').url}/edit", "w" * 200_001

    form = refused(ada.open(url).form("Send as a new version"), "200,000", question=text)

    assert form.textarea.text == text


def test_a_folded_form_comes_back_open(ada, bo):
    form = refused(admin_page(ada, bo).form("Delete this account"), "Nothing was deleted", username="b0")

    assert form.select_one("[name=username]")["value"] == "b0"
    assert form.find_parent("details").has_attr("open")


def test_a_key_is_never_sent_back(ada):
    form = refused(ada.open("/admin").form("Save the key"), "key", service="tavily", api_key="secret 密钥")

    assert form.select_one("option[selected]")["value"] == "tavily"
    assert "secret" not in str(form)


def test_a_refused_button_leads_back_to_its_page(ada):
    turn = ada.ask("hello")
    ada.post(f"{turn.url}/forget")

    response = ada.post(
        f"{turn.url}/remember", data={"near": "1"}, headers={"Referer": f"http://localhost{ada.chat_url}"}
    )

    assert response.location == ada.chat_url
    assert "forgotten" in ada.open().html.select_one(".flash.error").text


def test_an_invitation_is_listed_under_its_label(ada, cli, app):
    ada.open("/admin").form("Invite someone").submit(label=" 小王 <b> ")
    link = cli("user", "invite", "--label", "Grandma").stdout.strip()
    form = refused(ada.open("/admin").form("Invite someone"), "limit is 80", label="x" * 81)

    assert form.select_one("[name=label]")["value"] == "x" * 81
    assert [label.text for label in ada.open("/admin").html.select("#invitations bdi")] == [
        "小王 <b>",
        "Grandma",
    ]
    assert "Grandma" not in Visitor(app).open(link[link.index("/invite/") :]).text


def test_instructions_for_a_project_that_is_gone_are_handed_back(ada):
    url = f"/p/{ada.new_project()}"
    form = ada.open(url).form("Save")
    ada.post(f"{url}/delete", data={"chats": "keep"})

    response = form.submit(instructions="\nBe brief.")

    assert response.status_code == 404
    assert [box.text for box in Page(ada, response).html.select("textarea")] == ["\n\nBe brief."]


@pytest.mark.parametrize(
    ("page", "making", "button"),
    [
        ("/account", "/account/tokens", "Revoke"),
        ("/prompts", "/prompts", "Delete"),
    ],
)
def test_deleting_what_another_tab_has_deleted_leads_back_to_the_page(ada, page, making, button):
    ada.post(making, data={"label": "a", "name": "a", "text": "a", "password": PASSWORD})
    first, second = (ada.open(page).form(button) for _tab in range(2))
    first.submit()

    response = second.submit(headers={"Referer": f"http://localhost{page}"})

    assert response.location == page
    assert "already gone" in ada.open(page).html.select(".flash")[-1].text
