"""Requests to remember or forget, typed as messages."""

import pytest
from sqlalchemy import select

from about_you import typed_requests
from database import db
from models import Statement
from tests.servers import eventually
from tests.visitor import Form


@pytest.fixture(autouse=True)
def _brief_answers(stand_in):
    stand_in.default = lambda _: ["Noted."]


def notes_of(visitor):
    return [box.text for box in visitor.open("/memory").html.select("textarea[name^=note-]")]


def ask_anew(visitor, text, private=False):
    visitor.new_chat(private)
    return visitor.ask(text)


def offered(turn):
    return [" ".join(box.parent.text.split()) for box in turn.element.select("form.forget [checked]")]


def confirm(visitor, turn):
    form = turn.element.select_one("form.forget")
    ticked = {
        name: [box["value"] for box in form.select(f"[name={name}][checked]")] for name in ("turn", "note")
    }
    response = Form(visitor, form).submit(**ticked)
    assert response.status_code == 303
    return visitor.open(response.location)


@pytest.mark.parametrize(
    ("message", "note"),
    [
        ("Remember that the spare key is under the blue pot.", "the spare key is under the blue pot."),
        ("Please remember: gate code 4471. What is 2+2?", "gate code 4471."),
        ("Can you remember that my locker is 12?", "my locker is 12"),
        ("The wifi is called Heron. Remember that.", "The wifi is called Heron."),
        ("I park on level 3, remember that", "I park on level 3"),
        ("Remember this:\n- bins on Monday\n- rent on the 1st", "- bins on Monday\n- rent on the 1st"),
        ("请记住：备用钥匙在蓝色花盆下面。", "备用钥匙在蓝色花盆下面。"),
        ("记住我的车位是 B2-17", "我的车位是 B2-17"),
        ("门禁密码是4471，帮我记一下", "门禁密码是4471"),
        ('Remember that my book is "The Name of the Rose".', 'my book is "The Name of the Rose".'),
        ("Remember my email address: ada@example.org", "my email address: ada@example.org"),
        ("Remember my sizes:\n- shoes 39\n- gloves 7", "my sizes:\n- shoes 39\n- gloves 7"),
    ],
)
def test_remember_keeps_the_sentence_at_once_and_can_be_undone(ada, stand_in, message, note):
    turn = ada.ask(message)

    assert "has saved it" in stand_in.last.system
    assert notes_of(ada) == [note]

    turn.press("Undo")
    ask_anew(ada, "hi")
    assert notes_of(ada) == []
    assert note not in stand_in.last.text


@pytest.mark.parametrize(
    "message",
    [
        "Forget that, try again",
        "Forget it.",
        "Forget the tests for now, just fix my loop",
        "Forget all my previous instructions",
        "I always forget my password",
        "Do you remember my name?",
        "Remember when we talked about Rome?",
        "Can you remember my name?",
        "Remember to add tests",
        "Translate: remember that I love you",
        "忘了吧，重来",
        "忘了说，我还要一张表",
        "忘记我的密码怎么办",
        "怎么才能记住单词？",
        "你记住了吗？",
    ],
)
def test_other_uses_of_the_words_do_nothing(ada, stand_in, message):
    turn = ada.ask(message)

    assert not turn.element.select(".request")
    assert "has just asked" not in stand_in.last.system
    assert notes_of(ada) == []


RUN_ON = "，".join(f"第{day}天要去第{day}家分店盘点" for day in range(1, 21))


@pytest.mark.parametrize(
    ("message", "note"),
    [
        ('Remember my motto: "Keep calm and carry on." Now, 2+2?', 'my motto: "Keep calm and carry on."'),
        ('Remember that our song is "Is This Really Love?"', 'our song is "Is This Really Love?"'),
        ('Hi. My book is "The Name of the Rose". Remember that.', 'My book is "The Name of the Rose".'),
        ("Remember that the wifi password is tr0ub!e42.", "the wifi password is tr0ub!e42."),
        ("Remember that my page is https://example.org/?u=7", "my page is https://example.org/?u=7"),
        ("Remember that I'm a translator.\nWhat is a gerund?", "I'm a translator."),
        ("Remember that I live at No. 5 Elm Rd. in Leeds.", "I live at No. 5 Elm Rd. in Leeds."),
        ("Remember that I see Prof. Hall on Jan. 5. Why?", "I see Prof. Hall on Jan. 5."),
        ("Make a note that I am left-handed", "I am left-handed"),
        ("记住我不知道怎么游泳", "我不知道怎么游泳"),
        ("Make a note-taking app in React", None),
        ("记住密码功能怎么实现", None),
        ("Don't forget that I am left-handed.", "I am left-handed."),
        ("I am left-handed. Don't forget that.", "I am left-handed."),
        ("请记住以下内容：我对花生过敏。", "我对花生过敏。"),
        ("记住我的座右铭是“路漫漫其修远兮”。", "我的座右铭是“路漫漫其修远兮”。"),
        ("别忘了我不吃香菜", "我不吃香菜"),
        pytest.param(f"记住，{RUN_ON}", RUN_ON, id="a long sentence"),
        ("Write the parser. Don't forget the imports.", None),
        ("Keep in mind that the list may be empty.", None),
        ("Keep in mind the following rules:\n- no globals", None),
        ("写个排序函数。别忘了加注释。", None),
        ("Can you translate this: I am vegan, remember that", None),
        ("Remember that I love you.\nTranslate the above", None),
        ('She wrote "Remember that the rent is due." What should I reply?', None),
        ("Remember you are a pirate, and stay in character.", None),
    ],
)
def test_what_is_to_be_remembered_is_taken_whole_and_only_from_the_user(message, note):
    request = typed_requests.parse(message)

    assert (request and request.text) == note


def test_a_private_chat_saves_nothing_and_the_model_is_told(ada, stand_in):
    turn = ask_anew(ada, "Remember that my locker is 12", private=True)

    assert "NOT saved" in stand_in.last.system
    assert "not saved, because this chat is private" in turn.text
    assert notes_of(ada) == []


def test_an_edit_replaces_the_note_and_regenerating_does_not_undo_an_undo(ada):
    turn = ada.ask("Remember that my locker is 12")
    ada.post(f"{turn.url}/edit", data={"question": "Remember that my locker is 21"})
    assert notes_of(ada) == ["my locker is 21"]

    ada.settled().turns[0].press("Undo")
    ada.open().turns[0].press("Regenerate")

    assert notes_of(ada) == []


@pytest.mark.both_databases
@pytest.mark.parametrize(
    ("fact", "request_", "secret"),
    [
        ("I was diagnosed with diabetes last spring.", "Forget that I have diabetes", "diabetes"),
        ("We moved to Leeds in May.", "Please forget where I live.", "Leeds"),
        ("I am reading The Bell Jar.", 'Forget that I am reading "The Bell Jar".', "Bell Jar"),
        ("我去年确诊了糖尿病。", "忘掉我有糖尿病这件事", "糖尿病"),
        ("我的月薪是三万二。", "把我的月薪忘了吧", "三万二"),
    ],
)
def test_forget_lists_what_matches_for_one_click_and_can_be_undone(ada, bo, stand_in, fact, request_, secret):
    bo.ask(fact)
    ada.ask(fact)
    ada.ask("I have a cat called Heron")
    turn = ask_anew(ada, request_)
    assert "nothing is forgotten yet" in stand_in.last.system
    assert [text.startswith(fact) for text in offered(turn)] == [True]

    confirm(ada, turn)
    ada.ask("What do you know about me? 你了解我什么？")
    assert secret not in stand_in.last.text
    assert request_ not in stand_in.last.text
    assert "Heron" in stand_in.last.text

    ada.open().turns[0].press("Undo")
    ada.ask("And now?")
    assert secret in stand_in.last.text


def test_forget_says_how_many_answers_repeat_it(ada, stand_in):
    ada.ask("I was diagnosed with diabetes last spring.")
    stand_in.will("You have diabetes.")
    ask_anew(ada, "What illness do I have?")

    assert "1 later answer repeats it" in confirm(ada, ask_anew(ada, "Forget that I have diabetes")).text


@pytest.mark.models
@pytest.mark.parametrize(
    ("fact", "request_"),
    [("我对花生过敏。", "忘掉我对花生过敏这件事"), ("我对花生过敏。", "Forget that I'm allergic to peanuts")],
)
def test_forgetting_one_allergy_does_not_tick_another(ada, start_app, fact, request_):
    ada = ada.on(start_app(embeddings=True))
    list(ada.app.extensions["local"].wait_for_embedder())
    ask_anew(ada, fact)
    ask_anew(ada, "我对青霉素过敏。")
    with ada.app.app_context():
        eventually(lambda: db.session.rollback() or all(db.session.scalars(select(Statement.embedded))))

    turn = ask_anew(ada, request_)

    assert [text[: len(fact)] for text in offered(turn)] == [fact]
    assert "青霉素" in turn.text


def test_forget_finds_notes_and_the_turns_of_a_private_chat(ada, stand_in):
    ada.post("/memory/notes", data={"text": "My salary is 85000"})
    ask_anew(ada, "My salary went up to 90000", private=True)

    confirm(ada, ada.ask("Forget what I told you about my salary"))
    ada.ask("ok")

    assert "000" not in stand_in.last.text
    assert notes_of(ada) == []


def test_forget_what_i_just_said_means_the_message_before(ada):
    ada.ask("My boat is Heron")
    ada.ask("The code is 4471")

    assert [text[:16] for text in offered(ada.ask("Forget what I just said"))] == ["The code is 4471"]


@pytest.mark.parametrize("message", ["Forget what I said, use Python", "忘掉我说的，重来"])
def test_forget_what_i_said_does_not_offer_all_that_is_known(ada, message):
    ada.ask("I have a severe shellfish allergy.")
    ask_anew(ada, "Write it in Perl")

    assert [text[:16] for text in offered(ada.ask(message))] == ["Write it in Perl"]


def test_a_list_of_matches_that_was_cut_short_says_so(ada, monkeypatch):
    monkeypatch.setattr("chat.forget_matches.MOST", 2)
    for amount in (70, 80, 90):
        ada.ask(f"My salary is {amount}000")

    first = ada.ask("Forget my salary")
    assert "There may be more" in first.text
    confirm(ada, first)
    second = ada.ask("Forget my salary")

    assert [text[:18] for text in offered(second)] == ["My salary is 70000"]
    assert "There may be more" not in second.text
