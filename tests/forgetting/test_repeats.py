"""Later answers that repeat what was forgotten, deleted or binned are withheld with it."""

from io import BytesIO
from threading import Event

import pytest
from sqlalchemy import select, update

from chat import forgetting
from database import db, writing
from models import Chat, Status, Turn
from repeats.comparing import Comparer
from repeats.tracing import RepeatTracer
from replies import queue
from tests.seeding import seed_chat
from tests.servers import eventually, files_holding
from tests.stand_in import CUT

ENGLISH = {
    "fact": "I was diagnosed with diabetes last spring, can you suggest breakfasts?",
    "question": "What was I diagnosed with?",
    "repeat": "You have diabetes.",
    "secret": "diabetes",
}
CHINESE = {
    "fact": "我去年春天确诊了糖尿病，能推荐几样早餐吗？",
    "question": "我确诊了什么？",
    "repeat": "你有糖尿病。",
    "secret": "糖尿病",
}
AWAY = {"forget": "{turn}/forget", "delete": "{turn}/delete", "bin": "{chat}/delete"}
BACK = {"forget": "{turn}/unforget", "bin": "{chat}/restore"}


@pytest.fixture
def say(ada, stand_in):
    stand_in.default = lambda _: ["Noted."]

    def say(question, answer="Noted.", *, anew=False, private=False):
        if anew:
            ada.new_chat(private)
        stand_in.will(answer)
        return ada.ask(question)

    return say


def act(visitor, address, turn):
    response = visitor.post(address.format(turn=turn.url, chat=turn.page.url))
    assert response.status_code == 303
    return visitor.open(response.location)


@pytest.mark.both_databases
@pytest.mark.parametrize("how", AWAY)
@pytest.mark.parametrize("case", [ENGLISH, CHINESE], ids=["en", "zh"])
def test_a_repeat_in_another_chat_goes_with_its_source_and_comes_back_with_it(ada, say, stand_in, case, how):
    fact = say(case["fact"])
    repeat = say(case["question"], case["repeat"], anew=True)
    assert case["fact"] in stand_in.last.text

    assert "1 later answer repeats it" in act(ada, AWAY[how], fact).text

    say(case["question"])
    assert case["secret"] not in stand_in.last.text
    assert ("user", case["question"]) in stand_in.last.messages
    say(case["question"], anew=True)
    assert case["secret"] not in stand_in.last.text
    assert "This answer is hidden from the AI" in ada.open(repeat.page.url).turns[0].text
    if how in BACK:
        act(ada, BACK[how], fact)
        ada.chat_url = repeat.page.url
        say("ok")
        assert ("model", case["repeat"]) in stand_in.last.messages


@pytest.mark.parametrize("is_running", [False, True])
def test_the_answer_to_another_wording_goes_too_if_it_heard_the_old_one_elsewhere(
    ada, say, stand_in, is_running
):
    fact = say(ENGLISH["fact"])
    say(ENGLISH["question"], ENGLISH["repeat"], anew=True)
    stand_in.will("Well. ", go_on := Event(), ENGLISH["repeat"])
    ada.open_chat(fact.page.url)
    ada.post(f"{fact.url}/edit", data={"question": ENGLISH["question"]})
    eventually(lambda: len(stand_in.requests) == 3)
    assert ENGLISH["repeat"] in stand_in.last.text
    if not is_running:
        go_on.set()
        ada.settled()

    act(ada, AWAY["forget"], fact)
    go_on.set()
    ada.settled()

    say("ok")
    assert "diabetes" not in stand_in.last.text
    act(ada, BACK["forget"], fact)
    say("ok")
    assert ("model", f"Well. {ENGLISH['repeat']}") in stand_in.last.messages


@pytest.mark.both_databases
def test_what_was_erased_stays_withheld_when_an_older_export_brings_its_chat_back(
    ada, say, stand_in, cli, tmp_path
):
    say("Hello")
    (older := tmp_path / "export.zip").write_bytes(ada.get("/export").data)
    fact = say(ENGLISH["fact"])
    repeat = say(ENGLISH["question"], ENGLISH["repeat"], anew=True)
    act(ada, AWAY["bin"], fact)
    act(ada, "{chat}/erase", fact)

    assert cli("import", older, "--user", "ada").exit_code == 0
    returned = ada.open("/chats").html.main.find("a", string="Hello")["href"]
    for action in ("delete", "restore"):
        assert ada.post(f"{returned}/{action}").status_code == 303

    ada.open_chat(repeat.page.url)
    say("ok")
    assert "diabetes" not in stand_in.last.text


def test_it_is_followed_down_a_chain_of_answers_that_never_saw_the_source(ada, say, start_app, stand_in):
    fact = say(ENGLISH["fact"])
    say(ENGLISH["question"], ENGLISH["repeat"], anew=True)
    ada.post(f"{ada.chat_url}/settings", data={"recall_on": "0"})
    say("Plan a trip", "With diabetes, pack snacks.")
    assert "spring" not in stand_in.last.text

    assert "2 later answers" in act(ada, AWAY["forget"], fact).text
    ada.on(start_app()).ask("Anything else?")

    assert "diabetes" not in stand_in.last.text


@pytest.mark.parametrize("private", [False, True])
def test_unrelated_answers_and_the_users_own_later_words_stay(ada, say, stand_in, private):
    fact = say(ENGLISH["fact"], "Try oats with berries.", anew=True, private=private)
    say("When should I see Paris?", "Paris is lovely in spring. You can walk everywhere.")
    say("My cat is Zanzibar. What should I avoid?", "Given your diabetes, avoid cake.")
    say("Name a Greek letter", "Alpha.")

    assert "1 later answer" in act(ada, AWAY["forget"], fact).text
    say("And now?")

    assert "diabetes" not in stand_in.last.text
    assert all(text in stand_in.last.text for text in ("lovely in spring", "Zanzibar", "Alpha."))


def test_what_the_user_also_said_elsewhere_goes_only_with_its_last_source(ada, say, stand_in):
    first, second = say("I run Kubernetes at work"), say("My Kubernetes cluster is slow")
    say("Why?", "Your Kubernetes nodes are small.")

    act(ada, AWAY["forget"], first)
    say("ok")
    assert "nodes are small" in stand_in.last.text

    act(ada, AWAY["forget"], second)
    say("ok")
    assert "Kubernetes" not in stand_in.last.text


@pytest.mark.parametrize(
    ("case", "question", "repeat"),
    [
        (ENGLISH, "What is diabetes?", "It is high blood sugar. Since you have diabetes, test it daily."),
        (CHINESE, "糖尿病是什么？", "就是血糖高。你自己也有糖尿病，要每天测。"),
    ],
    ids=["en", "zh"],
)
def test_a_word_in_the_question_does_not_excuse_saying_it_of_the_user(
    ada, say, stand_in, case, question, repeat
):
    fact = say(case["fact"])
    say(question, repeat)
    say(question, "If you have diabetes, your blood sugar is high. 如果你有糖尿病，血糖会偏高。")

    act(ada, AWAY["forget"], fact)
    say("ok")

    assert repeat not in stand_in.last.text
    assert "If you have diabetes" in stand_in.last.text


def test_nor_does_a_passing_mention_in_another_answer(ada, say, stand_in):
    say("Why do people wake up thirsty?", "Salty food, dry air or diabetes.")
    fact = say(ENGLISH["fact"])
    say(ENGLISH["question"], ENGLISH["repeat"])

    act(ada, AWAY["forget"], fact)
    say("ok")

    assert ENGLISH["repeat"] not in stand_in.last.text
    assert "dry air or diabetes" in stand_in.last.text


@pytest.mark.parametrize(
    ("fact", "answer", "repeats"),
    [
        ("I have an interview tomorrow.", "Your leftovers will keep until tomorrow.", False),
        ("我最近压力很大，晚上睡不着。", "你的进步会很明显，晚上复习单词效果更好。", False),
        ("我老公出轨了，我想离婚。", "既然正在考虑离婚，可以回娘家过年。", True),
    ],
)
def test_a_time_of_day_gives_nothing_away_but_a_premise_does(ada, say, stand_in, fact, answer, repeats):
    turn = say(fact)
    say("Any tips?", answer)

    act(ada, AWAY["forget"], turn)
    say("ok")

    assert (answer not in stand_in.last.text) == repeats


def test_an_answer_stays_withheld_until_all_that_it_repeats_is_back(ada, say, stand_in):
    code, boat = say("My locker code is 4471"), say("My boat is Heron")
    say("Sum me up", "Locker 4471, and the boat Heron.")
    act(ada, AWAY["forget"], code)
    act(ada, AWAY["forget"], boat)

    act(ada, BACK["forget"], boat)
    say("ok")

    assert "4471" not in stand_in.last.text


def test_the_user_can_keep_one(ada, say, stand_in):
    fact = say(ENGLISH["fact"])
    say(ENGLISH["question"], "Diabetes, you said.")
    say(ENGLISH["question"], ENGLISH["repeat"])

    act(ada, AWAY["forget"], fact).form("Keep this answer").submit()
    say("ok")

    assert ENGLISH["repeat"] in stand_in.last.text
    assert "you said" not in stand_in.last.text
    assert "Diabetes, you said." in ada.open("/memory/withheld").text


@pytest.mark.both_databases
@pytest.mark.parametrize("how", AWAY)
@pytest.mark.parametrize("repeats", [True, False])
def test_an_answer_that_is_still_being_written_is_judged_when_it_ends(ada, say, stand_in, how, repeats):
    fact = say(ENGLISH["fact"])
    ada.new_chat()
    stand_in.will("Well. ", go_on := Event(), ENGLISH["repeat"] if repeats else "I cannot say.")
    ada.send(ENGLISH["question"])
    eventually(lambda: len(stand_in.requests) == 2)

    act(ada, AWAY[how], fact)
    go_on.set()
    ada.settled()
    say("ok")

    assert "diabetes" not in stand_in.last.text
    assert ("I cannot say." in stand_in.last.text) != repeats


def test_judging_it_holds_no_lock_and_leaves_no_copy_of_the_deleted_turn(
    ada, say, stand_in, monkeypatch, tmp_path
):
    fact = say(ENGLISH["fact"])
    ada.new_chat()
    stand_in.will("Well. ", go_on := Event(), ENGLISH["repeat"])
    ada.send(ENGLISH["question"])
    eventually(lambda: len(stand_in.requests) == 2)
    act(ada, AWAY["delete"], fact)
    was_writing, repeated = [], Comparer.repeated

    def watched(*arguments):
        was_writing.append(bool(db.session.info.get("writing")))
        return repeated(*arguments)

    monkeypatch.setattr(Comparer, "repeated", watched)
    go_on.set()

    assert "This answer is hidden from the AI" in ada.settled().turns[0].text
    assert set(was_writing) == {False}
    assert not files_holding(tmp_path / "data", "last spring")


def test_a_withheld_answer_is_not_continued(ada, say, stand_in):
    fact = say(ENGLISH["fact"])
    stand_in.will("You have diabetes, so", CUT)
    cut = ada.ask("What may I eat?")

    act(ada, AWAY["forget"], fact)

    assert "Continue" not in ada.open().turns[-1].text
    assert ada.post(f"{cut.url}/continue").status_code == 409


def test_a_continued_answer_is_traced_to_what_its_first_part_was_shown(ada, say, stand_in):
    fact = say(ENGLISH["fact"])
    ada.new_chat()
    stand_in.will("You have diabetes. ", CUT)
    cut = ada.ask(ENGLISH["question"])
    ada.post(f"{ada.chat_url}/settings", data={"recall_on": "0"})
    cut.press("Continue")
    ada.settled()

    act(ada, AWAY["forget"], fact)
    say("ok")

    assert "diabetes" not in stand_in.last.text


def test_what_another_answer_said_only_when_continued_later_excuses_nothing(ada, say, stand_in):
    fact = say(ENGLISH["fact"])
    ada.new_chat()
    stand_in.will("Well. ", CUT)
    cut = ada.ask(ENGLISH["question"])
    repeat = say(ENGLISH["question"], ENGLISH["repeat"], anew=True)
    stand_in.will(ENGLISH["repeat"])
    ada.open_chat(cut.page.url)
    cut.press("Continue")
    ada.settled()

    act(ada, AWAY["forget"], fact)

    ada.open_chat(repeat.page.url)
    say("ok")
    assert "diabetes" not in stand_in.last.text


def test_an_answer_that_repeats_an_attached_file_goes_with_it(ada, say, start_app, stand_in):
    ada = ada.on(start_app(history_pairs=1))
    fact = ada.ask("Keep this", files=(BytesIO(b"Door code: 88213"), "door.txt"))
    ada.ask("ok")
    stand_in.will("It is 88213.")
    ada.ask("How do I get in?")

    act(ada, AWAY["forget"], fact)
    ada.ask("ok")

    assert "88213" not in stand_in.last.text


def test_a_title_drawn_from_a_forgotten_turn_reaches_no_model(ada, say, stand_in):
    fact = say("Diabetes: my breakfasts")
    say("My boat is Heron")

    act(ada, AWAY["forget"], fact)
    say("What is my boat called? And my breakfasts?", anew=True)

    assert "Heron" in stand_in.last.text
    assert "Diabetes" not in stand_in.last.text


def test_a_withheld_answer_is_listed_without_its_markdown(ada, say):
    fact = say(ENGLISH["fact"])
    say(ENGLISH["question"], "## Health\n\nYou have **diabetes**.", anew=True)

    assert "Health You have diabetes." in act(ada, AWAY["forget"], fact).text


def test_a_forgotten_turn_does_not_offer_to_regenerate(ada, say):
    fact = say(ENGLISH["fact"])
    assert "Regenerate" in ada.open(fact.url).text

    act(ada, AWAY["forget"], fact)

    assert "Regenerate" not in ada.open(fact.url).text


@pytest.mark.models
def test_a_repeat_in_the_other_language_goes_too(ada, say, start_app, stand_in):
    fact = say(ENGLISH["fact"])
    say(CHINESE["question"], CHINESE["repeat"])
    say("巴黎怎么样？", "你的行程很合理。")
    with_model = ada.on(start_app(embeddings=True))
    list(with_model.app.extensions["local"].wait_for_embedder())

    act(with_model, AWAY["forget"], fact)
    say("ok")

    assert CHINESE["secret"] not in stand_in.last.text
    assert "行程" in stand_in.last.text


def test_an_answer_saved_late_by_a_worker_taken_for_dead_is_judged_too(ada, app, say, stand_in):
    fact = say(ENGLISH["fact"])
    stand_in.will(go_on := Event(), ENGLISH["repeat"])
    ada.send(ENGLISH["question"])
    eventually(lambda: len(stand_in.requests) == 2)
    with app.app_context(), writing():
        chat = Chat.lock(ada.chat_url.removeprefix("/c/"))
        queue.end(chat, chat.find_turn(chat.last_turn_id), Status.INTERRUPTED)

    act(ada, AWAY["forget"], fact)
    go_on.set()
    ada.until(lambda page: page.turns[-1].status == "done")
    say("ok")

    assert "diabetes" not in stand_in.last.text


@pytest.mark.parametrize(
    ("ferret", "answers", "withheld"),
    [
        # Repeats of one thing do not carry another along.
        (2, {40: "xylophone", 80: "xylophone", 99: "ferret", 100: "xylophone"}, [40, 80, 100]),
        # Nor does the end of one thing's reach end another's.
        (90, {95: "ferret"}, [95]),
    ],
)
def test_in_an_imported_chat_each_forgotten_thing_has_its_own_reach(app, ada, ferret, answers, withheld):
    seed_chat(app, 100)
    with app.app_context():
        turns = {turn.id: turn for turn in db.session.scalars(select(Turn))}
        with writing():
            turns[1].question, turns[ferret].question = "I play the xylophone.", "I keep a ferret."
            for number, word in answers.items():
                turns[number].answer = f"Mind the {word}."

        forgetting.forget(turns[1], turns[ferret])

        assert sorted(db.session.scalars(select(Turn.id).where(Turn.withheld))) == withheld


def test_a_repeat_that_an_undone_import_moves_while_it_is_traced_is_still_withheld(ada, say, monkeypatch):
    elsewhere = say("Hello")
    fact = say(ENGLISH["fact"], anew=True)
    say(ENGLISH["question"], ENGLISH["repeat"], anew=True)
    is_repeat, advance = Turn.answer == ENGLISH["repeat"], RepeatTracer.advance

    def advance_and_move(tracer):
        yield from advance(tracer)
        with writing():
            moved = {"chat_id": elsewhere.page.url.rpartition("/")[2], "on_branch": False}
            db.session.execute(update(Turn).where(is_repeat).values(moved))

    monkeypatch.setattr(RepeatTracer, "advance", advance_and_move)
    act(ada, AWAY["forget"], fact)

    with ada.app.app_context():
        assert db.session.scalars(select(Turn.withheld).where(is_repeat)).one()
