"""Messages that ask about earlier chats without naming a subject."""

from datetime import date, timedelta

import pytest

from database import now
from recall.recap_requests import RecapRequest
from tests.visitor import Visitor

TODAY = date(2025, 6, 11)
RESUME, OVERVIEW = "Where were we?", "What did we discuss last week?"
LAST_WEEK = timedelta(7)


@pytest.mark.parametrize(
    "message",
    [
        "Where were we?",
        "Hi again! So, where were we",
        "Where did we leave off?",
        "Let's pick up where we left off yesterday.",
        "Can we continue our last conversation?",
        "What were we talking about?",
        "Remind me what we discussed last time",
        "What were we working on?",
        "How far did we get?",
        "Let's resume",
        "我们聊到哪了",
        "继续上次的",
        "上次说到哪儿了？",
        "咱们接着上回的话题聊吧",
        "我們剛才聊到哪裡了？",
        "我们上次聊了什么？",
        "继续昨天没聊完的话题",
    ],
)
def test_these_ask_for_the_end_of_the_latest_chat(message):
    assert RecapRequest.of(message, TODAY).resumes


@pytest.mark.parametrize(
    ("message", "first_day"),
    [
        ("What did we discuss last week?", date(2025, 6, 2)),
        ("Summarise our chats from yesterday", date(2025, 6, 10)),
        ("what have I asked you today", TODAY),
        ("What have we been talking about lately?", date(2025, 5, 28)),
        ("我们上周聊了什么？", date(2025, 6, 2)),
        ("帮我总结一下上个月我们都讨论过哪些话题", date(2025, 5, 1)),
        ("最近我们聊了些啥", date(2025, 5, 28)),
    ],
)
def test_these_ask_for_an_overview_of_a_period(message, first_day):
    request = RecapRequest.of(message, TODAY)

    assert (request.resumes, request.periods[0].first) == (False, first_day)


@pytest.mark.parametrize(
    "message",
    [
        "What did we discuss about the mortgage last week?",
        "Where were we last summer?",
        "What did I do yesterday?",
        "Continue the story of the dragon",
        "Can we talk?",
        "Write my resume",
        "Summarise my latest résumé",
        "Where is the resume?",
        "上周我们聊的那本书叫什么？",
        "继续教育怎么报名",
        "我们聊聊吧",
    ],
)
def test_a_message_with_a_subject_is_left_to_ranking(message):
    assert RecapRequest.of(message, TODAY) is None


@pytest.mark.both_databases
@pytest.mark.parametrize("messages", [[RESUME], ["你好", "我们聊到哪了"]])
def test_a_new_chat_is_given_the_end_of_the_latest_one(ada, told, recalled, messages):
    steps = [(f"Step {n}", f"Done {n}") for n in range(12)]
    told(ada, *steps, title="Shed", at=now() - timedelta(2))
    told(ada, "Imported later, but said earlier", at=now() - timedelta(3))

    lines = recalled(ada, *messages).splitlines()

    assert lines[1].endswith('Chat "Shed"')
    assert lines[2:-1] == [line for n in range(7, 12) for line in (f"User: Step {n}", f"AI: Done {n}")]


@pytest.mark.parametrize(
    "message", ["my laptop died, what were we in the middle of", "刚掉线了，咱们弄到哪一步了"]
)
def test_unusual_words_bring_the_end_of_the_latest_chat_too(ada, told, recalled, message):
    told(ada, "Plan a shed", "Now the roof", at=now() - timedelta(2))

    assert "Now the roof" in recalled(ada, message)


def test_a_recap_that_may_have_a_subject_comes_with_ranked_quotes_and_repeats_none(ada, told, recalled):
    told(ada, "Is a fixed mortgage better?")
    told(ada, "Plan a shed", "Can a mortgage pay for it?", at=now() - timedelta(2))

    block = recalled(ada, "Where did we leave off, was it the mortgage?")

    assert [block.count(text) for text in ("fixed mortgage", "Plan a shed", "pay for it")] == [1, 1, 1]


def test_a_period_also_brings_the_chats_just_outside_it(ada, told, recalled):
    for day in (1, 9, 10, 25):
        told(ada, f"Day {day}", at=now().replace(2024, 6, day))

    block = recalled(ada, "What did we discuss on 10 June 2024?")

    assert [line[6:] for line in block.splitlines() if "Day" in line] == ["Day 9", "Day 10"]


def test_a_long_last_answer_gives_its_ends_and_leaves_room_for_the_turn_before(ada, told, recalled):
    answer = "\n\n".join(f"Part {n}. " + "Words and words. " * 45 for n in range(40))
    told(ada, "First the walls", ("Now the roof", answer))

    block = recalled(ada, RESUME)

    assert all(text in block for text in ("First the walls", "Now the roof", "Part 0.", "Part 39."))
    assert len(block.encode()) <= 8000


def test_a_chat_that_is_under_way_is_not_given_the_end_of_another(ada, told, recalled):
    told(ada, ("Plan a shed", "Begin with the floor."))

    assert recalled(ada, "Explain tides", RESUME) == ""


@pytest.mark.both_databases
def test_a_period_brings_the_title_and_opening_of_each_of_its_chats(ada, told, recalled):
    for n in range(25):
        told(ada, (f"Opening {n}. " + "More. " * 200, "Answer"), "Later", title=f"T{n}", at=now() - LAST_WEEK)
    told(ada, "Too old", at=now() - 3 * LAST_WEEK)

    block = recalled(ada, OVERVIEW)

    assert [n for n in range(25) if f'Chat "T{n}"\nUser: Opening {n}.' not in block] == []
    assert "Too old" not in block
    assert len(block.encode()) <= 8000


def test_more_chats_than_fit_are_drawn_from_the_whole_period(start_app, add_user, told, recalled):
    ada = Visitor(start_app(recall_tokens=100), add_user("ada"))
    for day in range(1, 31):
        told(ada, f"Day {day}", at=now().replace(2024, 6, day))

    days = [
        int(line[10:])
        for line in recalled(ada, "What did we discuss in June 2024?").splitlines()[2::2]
        if "Day" in line
    ]

    assert {(day - 1) // 10 for day in days} == {0, 1, 2}


@pytest.mark.parametrize("message", [RESUME, "What did we discuss today?"])
@pytest.mark.parametrize(
    ("action", "form"),
    [
        ("{chat}/delete", {}),
        ("{turn}/forget", {}),
        ("{turn}/delete", {}),
        ("{chat}/settings", {"recall_on": "0"}),
    ],
)
def test_what_is_out_of_force_is_in_no_recap(ada, bo, told, recalled, message, action, form):
    told(ada, "Plan a shed", at=now())
    places = {"turn": ada.ask("Secret one").url, "chat": ada.chat_url}
    ada.post(action.format(**places), data=form)
    ada.new_chat(private=True)
    ada.ask("Secret two")
    bo.ask("Secret three")

    block = recalled(ada, message)

    assert "Plan a shed" in block
    assert "Secret" not in block
