"""Going on from a copy of a shared chat, whose words are never the reader's own."""

import re
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pytest
from sqlalchemy import func, select

from database import db
from memory import COPIED_QUESTION
from models import Chat, Statement, User
from tests.seeding import seed_chat
from tests.sharing.links import continue_from, share
from tests.stand_in import Call
from tests.visitor import Visitor

ALLERGY = "I am allergic to walnuts."


def count_of(visitor, table):
    with visitor.app.app_context():
        return db.session.scalar(
            select(func.count()).select_from(table).join(User).where(User.name == visitor.name)
        )


def test_the_copy_has_the_turns_and_files_and_outlives_the_original(ada, bo, stand_in):
    ada.ask("Read this", files=(BytesIO(b"The rate is 7.12"), "rates.txt"))
    copy = continue_from(bo, share(ada, files="1"))
    ada.post(f"{ada.chat_url}/delete")
    ada.post(f"{ada.chat_url}/erase")

    bo.ask("And now?")

    assert copy.questions == ["Read this"]
    assert bo.get(copy.html.select_one("a.file")["href"]).data == b"The rate is 7.12"
    assert "The rate is 7.12" in stand_in.last.text
    assert f"{COPIED_QUESTION}\nRead this" in stand_in.last.text
    assert stand_in.last.text.count(COPIED_QUESTION) == 1


@pytest.mark.both_databases
def test_a_double_click_makes_one_copy_for_each_reader(ada, bo, app):
    ada.ask("Hello", files=(BytesIO(b"text"), "a.txt"))
    form = bo.open(share(ada, files="1")).form("Continue in a copy")

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(
            lambda tab: tab.post(form.action, data=form.fields), [bo.on(app), bo.on(app)]
        )

    assert (first.status_code, first.location, count_of(bo, Chat)) == (303, second.location, 1)
    assert len(list(app.config["SETTINGS"].attachments_dir.iterdir())) == 2
    assert ada.post(form.action, data=form.fields).location != first.location


def test_copies_count_against_the_readers_storage(ada, bo, app, start_app):
    link = share(ada, seed_chat(app, 2, answer="x" * 300_000))
    bo = bo.on(start_app(storage_mb=1))

    assert [bo.post(f"{link}/copy", data={"key": key}).status_code for key in "ab"] == [303, 413]
    assert count_of(bo, Chat) == 1


@pytest.mark.parametrize("then", ["nothing", "regenerate", "edit", "edit and import"])
def test_copied_words_never_become_the_readers_memory(ada, bo, app, add_user, cli, stand_in, tmp_path, then):
    ada.ask(ALLERGY)
    ada.ask("Remember that my boat is called Heron.")
    assert count_of(ada, Statement) == 1
    last = continue_from(bo, share(ada)).turns[-1]
    if then != "nothing":
        bo.post(f"{last.url}/{then.split()[0]}", data={"question": f"{last.question} {ALLERGY}"})
        assert bo.settled().turns[-1].id != last.id
    if then == "edit and import":
        (file := tmp_path / "export.zip").write_bytes(bo.get("/export").data)
        assert cli("import", file, "--user", add_user("cy")).exit_code == 0
        bo = Visitor(app, "cy")
        bo.open_chat(bo.get("/").location)

    stand_in.will(Call("remember", {"text": ALLERGY}))
    stand_in.will("Done.")
    bo.ask("I live in Tromsø.")
    assert stand_in.last.results[0].is_error
    bo.new_chat()
    bo.ask("What am I allergic to, and what is my boat called?")

    # The page names the chat that each statement is from, and this one's title is the owner's question.
    listed = bo.open("/memory").html.main
    listed.find("a", href=re.compile("^/c/")).decompose()
    for said in (stand_in.last.text, listed.text):
        assert [word for word in ("walnuts", "Heron", "Tromsø") if word in said] == ["Tromsø"]


def test_an_old_copied_question_is_marked_too_and_can_be_forgotten(ada, bo, start_app, stand_in):
    ada.ask("My locker code is zebra-4417")
    stand_in.will("Your locker code is zebra-4417.")
    ada.ask("What is my locker code?")
    first = continue_from(bo, share(ada)).turns[0]
    bo = bo.on(start_app(history_pairs=1))
    bo.ask("Hello")
    assert f"User: {COPIED_QUESTION}\n My locker code" in stand_in.last.text

    bo.post(f"{first.url}/forget")
    bo.ask("Hello again")

    assert "zebra" not in stand_in.last.text
