"""The Memory page's main switch, and the settings that sit under it."""

import pytest

from tests.about_you.memory_page import MemoryPage

REMEMBERED = ["Call me Captain", "My bike is green", "allergic to peanuts", "4711"]


@pytest.fixture
def remembered(ada):
    MemoryPage.of(ada).press("Save", instructions="Call me Captain.", text="My bike is green.")
    ada.ask("I am allergic to peanuts.")
    ada.new_chat()
    ada.ask("The locker code at the gym is 4711")


def sent_to_model(visitor, stand_in):
    visitor.new_chat()
    visitor.ask("What is the locker code at the gym?")
    return [text for text in REMEMBERED if text in stand_in.last.text]


@pytest.mark.usefixtures("remembered")
def test_with_memory_off_the_model_gets_none_of_it_until_it_is_on_again(ada, stand_in):
    page = MemoryPage.of(ada).press("Save", memory_on="0")

    assert "Memory is off" in page.text
    assert page.statements == ["I am allergic to peanuts."]
    assert "Memory is off" in ada.open("/new").text
    assert sent_to_model(ada, stand_in) == []
    assert "search_memory" not in str(stand_in.last.body)

    page.press("Save", memory_on="1")
    assert sent_to_model(ada, stand_in) == REMEMBERED


@pytest.mark.usefixtures("remembered")
def test_turning_memory_on_again_leaves_past_chats_off(ada, stand_in):
    ada.post("/settings", data={"recall_on": "0"})

    MemoryPage.of(ada).press("Save", memory_on="0").press("Save", memory_on="1")

    assert sent_to_model(ada, stand_in) == ["Call me Captain", "My bike is green"]


def test_with_memory_off_a_chat_keeps_its_own_thread_and_saves_nothing_on_request(ada, stand_in):
    ada.post("/settings", data={"memory_on": "0"})
    ada.ask("The locker code is 4711", instructions="Answer in French.")

    turn = ada.ask("Remember that my bike is green.")

    assert "4711" in stand_in.last.text
    assert "Answer in French." in stand_in.last.system
    assert "NOT saved" in stand_in.last.text
    assert "not saved, because Memory is off" in turn.text
    assert "green" not in ada.open("/memory").text


def test_a_tab_left_open_undoes_neither_the_switch_nor_new_instructions(ada):
    stale = MemoryPage.of(ada)
    MemoryPage.of(ada).press("Save", memory_on="0", instructions="Be brief.")

    page = stale.press("Save", text="My bike is green.").page

    assert page.html.select_one("#memory_on")["aria-checked"] == "false"
    assert page.html.select_one("[name=instructions]").text == "Be brief."


def test_instructions_that_are_too_long_come_back_with_the_error(ada):
    response = MemoryPage.of(ada).submit("Save", instructions="x" * 20_001)

    assert response.status_code == 413
    assert "20,000" in response.text
    assert "x" * 20_001 in response.text
