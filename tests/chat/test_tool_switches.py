"""The composer's Tools control, as a plain form."""

import pytest


def ticked(page):
    """What a browser sends of the control, if nobody touches it."""
    return {box["name"]: box["value"] for box in page.html.select("#tool-switches [checked]")}


def web_is_on(visitor):
    return "web" in ticked(visitor.open())


@pytest.mark.both_databases
def test_a_switch_set_with_the_first_message_stays_set_for_that_chat_alone(ada):
    ada.ask("one", web="1")
    ada.ask("two", **ticked(ada.open()))
    ada.ask("from a script that names no switch")

    assert web_is_on(ada)
    assert ticked(ada.open("/new")) == {}


@pytest.mark.parametrize("fields", [{"shown_web": "1"}, {"web": "0"}], ids=["unticked", "by name"])
def test_a_message_switches_it_off(ada, fields):
    ada.ask("one", web="1")

    ada.ask("two", **fields)

    assert not web_is_on(ada)


@pytest.mark.parametrize("on_at_first", [True, False])
def test_a_tab_that_shows_an_older_choice_does_not_undo_a_newer_one(ada, on_at_first):
    ada.ask("one", web=int(on_at_first))
    stale = ticked(ada.open())
    ada.post(f"{ada.chat_url}/settings", data={"web": int(not on_at_first)})

    ada.ask("two", **stale)

    assert web_is_on(ada) is not on_at_first


def test_a_refused_message_sets_nothing(ada):
    ada.ask("one")

    assert ada.send(" ", web="1").status_code == 422
    assert not web_is_on(ada)
