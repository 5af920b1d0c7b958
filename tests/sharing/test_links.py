"""What a share link shows, to whom, and for how long."""

import re
from io import BytesIO
from threading import Event

import pytest
from sqlalchemy import select

from database import db
from models import User
from tests.route_walk import everything_stored
from tests.seeding import seed_chat
from tests.sharing.links import share, shown
from tests.stand_in import Call, Finish, Thought
from tests.visitor import HTMX, Page, Visitor


def statuses(reader, *urls):
    return [reader.get(url).status_code for url in urls]


def allow_public(admin, allowed):
    fields = {"public_links": ["0", "1"] if allowed else ["0"]}
    assert admin.post("/admin/sharing", data=fields).status_code == 303


def remove_file(owner):
    """Returns what puts it back."""
    form = owner.open(f"{owner.chat_url}/settings").form("Remove")
    form.submit()
    return lambda: form.submit(dropped="0")


def test_it_shows_questions_and_answers_and_nothing_behind_them(ada, bo, stand_in, caplog):
    ada.post("/memory/notes", data={"text": "Hidden note"})
    ada.post("/settings", data={"instructions": "Hidden instructions"})
    ada.new_chat(project=ada.new_project("Hidden project"))
    stand_in.will(Thought("Hidden thought"), Call("search_memory", {"query": "Hidden query"}))
    stand_in.will("**Teal** <script>")
    ada.ask("Which <b>colour</b>?", files=(BytesIO(b"Hidden text"), "Hidden.txt"))
    preview = ada.open(f"{ada.chat_url}/share")

    page = bo.open(link := share(ada))

    assert shown(bo, link) == [("Which <b>colour</b>?", "Teal <script>")]
    assert [(turn.question, turn.answer) for turn in preview.turns] == shown(bo, link)
    assert "Hidden" not in page.response.text
    assert ada.chat_url.removeprefix("/c/") not in page.response.text
    assert re.fullmatch("/s/[0-9a-f]{40}", link)
    assert page.response.headers["Referrer-Policy"] == "no-referrer"
    assert "noindex" in page.response.headers["X-Robots-Tag"]
    assert "/s/<share_token>" in caplog.text
    assert link not in caplog.text
    assert statuses(bo, f"{link}/files/1/0") == [404]


@pytest.mark.both_databases
def test_nothing_that_is_added_later_changes_it(ada, bo, stand_in):
    first = ada.ask("One")
    stand_in.will("Half", Finish("MAX_TOKENS"))
    cut = ada.ask("Two")
    link = share(ada)
    before = bo.open(link).text

    cut.press("Continue")
    assert ada.settled().turns[-1].answer != "Half"
    ada.ask("Three")
    ada.post(f"{cut.url}/regenerate")
    ada.post(f"{first.url}/edit", data={"question": "Uno"})
    ada.post(f"{ada.chat_url}/settings", data={"title": "Renamed"})
    ada.settled()

    assert shown(bo, link) == [("One", "Answer to: One"), ("Two", "Half")]
    assert bo.open(link).text == before
    assert "Renamed" in bo.open(share(ada)).text


def test_it_holds_only_what_the_owner_previewed(ada, bo, stand_in):
    forgotten, second = ada.ask("Forgotten"), ada.ask("Seen")
    ada.post(f"{forgotten.url}/forget")
    stand_in.will("Half", release := Event(), " and more")
    ada.send("Running")
    form = ada.open(f"{ada.chat_url}/share").form("Create link")
    release.set()
    ada.settled()

    link = share(ada, **form.fields)
    assert share(ada, **form.fields) == link
    ada.post(f"{forgotten.url}/unforget")

    assert bo.open(link).questions == ["Seen"]
    assert "Forgotten" not in bo.get(link).text
    ada.post(f"{second.url}/edit", data={"question": "Unseen"})
    assert form.submit().status_code == 409


@pytest.mark.parametrize("change", ["continue", "remember again", "put back"])
def test_a_chat_that_changed_after_its_preview_is_previewed_again(ada, bo, stand_in, change):
    ada.ask("One", files=(BytesIO(b"text"), "a.txt"))
    forgotten = ada.ask("Two")
    stand_in.will("Half", Finish("MAX_TOKENS"))
    cut = ada.ask("Three")
    put_back = remove_file(ada)
    ada.post(f"{forgotten.url}/forget")
    form = ada.open(f"{ada.chat_url}/share").form("Create link")
    {
        "continue": lambda: cut.press("Continue"),
        "remember again": lambda: ada.post(f"{forgotten.url}/unforget"),
        "put back": put_back,
    }[change]()
    ada.settled()

    again = Page(ada, form.submit(files="1"))

    assert again.response.status_code == 409
    assert "changed" in again.html.select_one("form .notice.error").text
    link = share(ada, **again.form("Create link").fields)
    assert shown(bo, link) == [(turn.question, turn.answer) for turn in again.turns]


def test_a_file_that_was_left_out_does_not_join_it_when_it_is_put_back(ada, bo):
    ada.ask("One", files=(BytesIO(b"text"), "Hidden.txt"))
    put_back = remove_file(ada)
    link = share(ada, files="1")

    put_back()

    assert "Hidden" not in bo.get(link).text
    assert statuses(bo, f"{link}/files/1/0", f"{share(ada, files='1')}/files/1/0") == [404, 200]


@pytest.mark.both_databases
def test_switching_versions_neither_shows_nor_hides_the_wording_before_a_forgotten_one(ada, bo):
    first = ada.ask("One")
    older = share(ada)
    ada.post(f"{first.url}/edit", data={"question": "Uno"})
    edited = ada.settled().turns[0]
    ada.post(f"{edited.url}/forget")
    ada.post(f"{first.url}/show")
    newer = share(ada)

    for version in (first, edited):
        ada.post(f"{version.url}/show")
        assert (bo.open(older).questions, bo.open(newer).questions) == ([], ["One"])
        assert "One" not in bo.open(older).text
    ada.post(f"{edited.url}/unforget")
    assert bo.open(older).questions == bo.open(newer).questions == ["One"]


@pytest.mark.both_databases
@pytest.mark.parametrize("action", ["forget", "delete", "edit and forget"])
def test_a_turn_that_is_taken_away_leaves_with_its_file_title_and_repeats(ada, bo, app, stand_in, action):
    secret = ada.ask("My locker code is zebra-4417", files=(BytesIO(b"text"), "locker.txt"))
    stand_in.will("Your locker code is zebra-4417.")
    ada.ask("What is my locker code?")
    link = share(ada, files="1")
    assert bo.get(f"{link}/files/1/0").data == b"text"

    if action == "edit and forget":
        ada.post(f"{secret.url}/edit", data={"question": "My locker code is zebra-4417!"})
        secret = ada.settled().turns[0]
    ada.post(f"{secret.url}/{action.split()[-1]}")

    assert shown(bo, link) == [("What is my locker code?", "")]
    assert "zebra" not in bo.get(link).text
    assert statuses(bo, f"{link}/files/1/0") == [404]
    assert "zebra" not in str(everything_stored(app)[0]["shared_turns"]) or action != "delete"


def test_turns_that_an_undone_import_sends_to_the_bin_leave_it(ada, bo, cli, tmp_path):
    for question in ("One", "Two"):
        bo.ask(question)
        (file := tmp_path / f"{question}.zip").write_bytes(bo.get("/export").data)
        assert cli("import", file, "--user", "ada").exit_code == 0
    link = share(ada, ada.get("/").location)
    assert bo.open(link).questions == ["One", "Two"]

    assert ada.open("/transfer").form("Undo this import").submit().status_code == 303

    assert bo.open(link).questions == ["One"]


def test_a_title_that_is_a_files_name_is_left_out_with_the_file(ada, bo):
    ada.ask("", files=(BytesIO(b"text"), "diagnosis.txt"))

    assert "diagnosis" not in bo.get(share(ada)).text


@pytest.mark.both_databases
def test_it_is_closed_by_the_bin_by_its_owner_and_with_their_account(ada, bo, app):
    bo.ask("Hello", files=(BytesIO(b"text"), "a.txt"))
    ended, link = share(bo), share(bo, files="1")
    with app.app_context():
        account = f"/admin/users/{db.session.scalar(select(User.id).filter_by(name='bo'))}"

    def opens():
        [status] = {*statuses(ada, link, f"{link}/files/1/0")}
        assert ada.post(f"{link}/copy").status_code == (303 if status == 200 else 404)
        return status == 200

    listed = bo.open("/shares")
    listed.form("Stop sharing", within=listed.html.select("main li")[1]).submit()
    assert (statuses(ada, ended), opens()) == ([404], True)
    bo.post(f"{bo.chat_url}/delete")
    assert not opens()
    bo.post(f"{bo.chat_url}/restore")
    assert opens()
    ada.post(f"{account}/disable")
    assert not opens()
    ada.post(f"{account}/enable")
    assert opens()
    ada.post(f"{account}/delete", data={"username": "bo"})
    assert not opens()


def test_a_link_is_public_only_if_its_owner_asks_while_an_admin_allows_it(ada, bo, app):
    stranger = Visitor(app)
    bo.ask("Hello", files=(BytesIO(b"text"), "a.txt"))
    ordinary = share(bo)
    assert stranger.get(ordinary).location == f"/login?next={ordinary}"
    assert bo.post(f"{bo.chat_url}/share", data={"public": "1"}).status_code == 403

    allow_public(ada, True)
    link = share(bo, public="1", files="1")
    allow_public(ada, True)
    urls = (ordinary, link, f"{link}/files/1/0")
    assert statuses(stranger, *urls) == [303, 200, 200]
    assert stranger.post(f"{link}/copy").location.startswith("/login")

    for allowed in (False, True):
        allow_public(ada, allowed)
        assert statuses(stranger, *urls) == [303, 303, 303]
    assert statuses(ada, link) == [200]


def test_a_private_chat_is_not_shared(ada):
    ada.new_chat(private=True)
    ada.ask("Hello")

    assert f"{ada.chat_url}/share" not in ada.open().response.text
    assert (
        ada.post(f"{ada.chat_url}/share").status_code == ada.get(f"{ada.chat_url}/share").status_code == 409
    )


def test_a_long_chat_is_paged_and_numbered_from_one(ada, bo, app):
    seed_chat(app, 3)
    chat_url = seed_chat(app, 45)
    link = share(ada, chat_url)

    for reader, url in [(ada, f"{chat_url}/share"), (bo, link)]:
        pages = [reader.open(url)]
        while more := pages[-1].html.select_one(".more[hx-get]"):
            assert "<html" not in reader.get(more["href"], headers=HTMX).text
            pages.append(reader.open(more["href"]))
        assert [len(page.turns) for page in pages] == [20, 20, 5]
    assert [turn.id for page in pages for turn in page.turns] == list(range(1, 46))


def test_a_later_page_of_the_preview_does_not_vouch_for_an_earlier_one(ada, app):
    chat_url = seed_chat(app, 21)
    later = ada.open(f"{chat_url}/share").html.select_one(".more")["href"]
    assert ada.open(later).form("Create link").submit().status_code == 303

    ada.post(f"{chat_url}/settings", data={"title": "Unseen"})

    assert ada.open(later).form("Create link").submit().status_code == 409
