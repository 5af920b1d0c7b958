"""Which statements a request is given."""

import re

import pytest
from sqlalchemy import update

from about_you import finding
from database import rows_changed, writing
from models import Statement
from tests.visitor import Visitor

ALLERGY = "I have a severe shellfish allergy."
HOBBIES = [
    "jazz",
    "chess",
    "hiking",
    "poetry",
    "sailing",
    "pottery",
    "opera",
    "cycling",
    "baking",
    "tennis",
    "knitting",
    "fishing",
]


def about(visitor, stand_in, message="What should I eat in New Orleans?", **fields):
    visitor.new_chat(fields.pop("private", False))
    visitor.ask(message, **fields)
    block = re.search(r"(?s)<about_user>\n.*</about_user>", stand_in.last.system)
    return block[0] if block else ""


def tell(visitor, *statements):
    for statement in statements:
        visitor.new_chat()
        turn = visitor.ask(statement)
    return turn


@pytest.mark.both_databases
def test_it_reaches_a_message_that_does_not_resemble_it_on_any_worker(ada, bo, start_app, stand_in):
    tell(ada, ALLERGY)

    assert ALLERGY in about(ada.on(start_app()), stand_in)
    assert ALLERGY in about(ada, stand_in, "hi")
    assert about(bo, stand_in) == ""


@pytest.mark.both_databases
def test_past_the_budget_the_core_goes_with_what_is_nearest_the_message(start_app, add_user, stand_in):
    ada = Visitor(start_app(about_tokens=90), add_user("ada"))
    tell(
        ada,
        ALLERGY,
        "I work as a teacher.",
        "I hate horror films.",
        "I quit teaching and now work as a baker.",
    )
    tell(ada, *(f"I really love {hobby}, it is my favourite hobby." for hobby in HOBBIES))

    given = about(ada, stand_in, "Recommend some films for a teacher")

    assert all(text in given for text in (ALLERGY, "now work as a baker", "horror films"))
    assert len(given.encode()) <= 90 * 4


@pytest.mark.parametrize("after_a_pause", [False, True])
def test_past_the_budget_the_last_messages_statement_is_there_for_the_next(
    start_app, add_user, stand_in, after_a_pause
):
    ada = Visitor(app := start_app(about_tokens=60), add_user("ada"))
    tell(ada, *(f"I really love {hobby}, it is my favourite hobby." for hobby in HOBBIES[:5]), ALLERGY)
    if after_a_pause:
        with app.app_context():
            app.extensions["about_you"].rankings.refresh()

    assert ALLERGY in about(ada, stand_in)


@pytest.mark.parametrize("message", ["so what do you remember about me then", "你都知道我些什么"])
def test_asking_what_it_knows_borrows_room_from_recall(start_app, add_user, stand_in, message):
    ada = Visitor(start_app(about_tokens=60), add_user("ada"))
    tell(ada, *(f"I really love {hobby}, it is my favourite hobby." for hobby in HOBBIES[:6]))

    assert about(ada, stand_in).count("I really love") == 3
    assert about(ada, stand_in, message).count("I really love") == 6
    assert about(ada.on(start_app(about_tokens=0)), stand_in, message) == ""


def test_an_old_statement_never_arrives_without_the_one_that_replaced_it(start_app, add_user, stand_in):
    ada = Visitor(start_app(about_tokens=50), add_user("ada"))
    tell(ada, "I love drinking strong black coffee.", "I can't stand strong coffee any more.")
    tell(ada, *(f"I really love {hobby}, it is my favourite hobby." for hobby in HOBBIES[:5]))

    given = about(ada, stand_in, "What black things do I love drinking?")

    assert given.index("I love drinking") < given.index("any more")


@pytest.mark.parametrize("budget", [1000, 30], ids=["all fit", "ranked"])
@pytest.mark.parametrize(
    ("away", "back"),
    [
        (("{turn}/forget", {}), ("{turn}/unforget", {})),
        (("{chat}/delete", {}), ("{chat}/restore", {})),
        (("{chat}/settings", {"recall_on": "0"}), ("{chat}/settings", {"recall_on": "1"})),
        (("/settings", {"recall_on": "0"}), ("/settings", {"recall_on": "1"})),
    ],
    ids=["forgotten", "binned", "chat's recall off", "recall off"],
)
def test_it_leaves_and_returns_with_its_turn(start_app, add_user, stand_in, budget, away, back):
    stand_in.default = lambda _: ["Noted."]
    ada = Visitor(start_app(about_tokens=budget), add_user("ada"))
    tell(ada, *(f"I really love {hobby}, it is my favourite hobby." for hobby in HOBBIES[:2]))
    places = {"turn": tell(ada, ALLERGY).url, "chat": ada.chat_url}
    assert ALLERGY in about(ada, stand_in)

    ada.post(away[0].format(**places), data=away[1])
    assert ALLERGY not in about(ada, stand_in)

    ada.post(back[0].format(**places), data=back[1])
    assert ALLERGY in about(ada, stand_in)


def test_a_private_chat_neither_gives_nor_gets_any(ada, stand_in):
    tell(ada, ALLERGY)

    assert about(ada, stand_in, "I am vegetarian.", private=True) == ""
    assert "vegetarian" not in about(ada, stand_in)


def test_an_edit_replaces_it(ada, stand_in):
    ada.post(f"{tell(ada, ALLERGY).url}/edit", data={"question": "I have a severe peanut allergy."})
    ada.settled()

    given = about(ada, stand_in)

    assert "peanut" in given
    assert "shellfish" not in given


def test_it_crosses_to_another_provider_only_with_consent(start_app, add_user, stand_in):
    ada = Visitor(start_app(OPENAI_BASE_URL=f"{stand_in.url}/v1"), add_user("ada"))
    tell(ada, ALLERGY)

    assert about(ada, stand_in, model="openai:llama3.2") == ""
    ada.post("/settings", data={"recall_across_providers": "1"})
    assert ALLERGY in about(ada, stand_in, model="openai:llama3.2")


@pytest.mark.parametrize("setting", ["about_tokens", "recall_tokens"])
def test_a_budget_of_nothing_turns_it_off(ada, start_app, stand_in, setting):
    tell(ada, ALLERGY)

    assert about(ada.on(start_app(**{setting: 0})), stand_in) == ""


def test_an_answer_that_had_it_only_from_here_is_withheld_when_it_is_forgotten(ada, stand_in):
    turn = tell(ada, ALLERGY)
    stand_in.will("Try the beignets, and avoid shellfish.")
    about(ada, stand_in)
    assert ALLERGY not in stand_in.last.messages[-1][1]

    ada.post(f"{turn.url}/forget")
    ada.ask("ok")

    assert "shellfish" not in stand_in.last.text


@pytest.mark.parametrize("away", ["{turn}/forget", "{chat}/delete"])
def test_a_correction_stays_away_with_its_turn_when_the_sentence_is_said_again(ada, stand_in, away):
    turn = tell(ada, ALLERGY)
    [field] = [box["name"] for box in ada.open("/memory").html.select("[name^=statement-]")]
    ada.post("/memory/notes", data={field: "I see Dr Okafor for my shellfish allergy."})
    assert "Okafor" in about(ada, stand_in)

    ada.post(away.format(turn=turn.url, chat=turn.page.url))
    tell(ada, ALLERGY)

    assert ALLERGY in about(ada, stand_in)
    assert "Okafor" not in stand_in.last.text


def test_regenerating_an_old_answer_does_not_make_its_statement_the_newest(ada, stand_in):
    nursing = tell(ada, "I work as a nurse at the city hospital.")
    first_chat = ada.chat_url
    tell(ada, "I work as a teacher now.")

    nursing.press("Regenerate")
    ada.chat_url = first_chat
    ada.settled()

    block = about(ada, stand_in)
    assert block.index("nurse") < block.index("teacher")


@pytest.mark.both_databases
def test_what_was_only_mentioned_gets_the_spare_room_and_is_listed_apart(start_app, add_user, stand_in):
    ada = Visitor(start_app(), add_user("ada"))
    tell(ada, ALLERGY, "I live in Leeds.")
    with ada.app.app_context(), writing():
        doubtful = update(Statement).filter_by(text="I live in Leeds.")
        rows_changed(doubtful.values(score=0.3, embedded=True, version=finding.next_version(1)))

    assert "Leeds" in about(ada, stand_in, "hi")
    tight = about(ada.on(start_app(about_tokens=20)), stand_in, "Is Leeds nice?")
    assert ALLERGY in tight
    assert "Leeds" not in tight
    page = ada.open("/memory")
    assert "Mentioned in passing (1)" in page.text
    assert "Leeds" not in page.html.select_one("#about-you").text
    assert "I live in Leeds." in ada.open(page.form("Show all 1").submit().location).text
