"""Which model and thinking level a message gets."""

import pytest

from tests.stand_in import Finish

PRO, LITE = "gemini:gemini-3-pro", "gemini:gemini-3-flash-lite"


def as_shown(page):
    """The message form as a browser would send it, with its lists untouched."""
    form = page.composer
    for select in page.html.select("#composer select"):
        form.fields[select["name"]] = (select.select_one("[selected]") or select.option)["value"]
    return form


def chosen(page):
    fields = as_shown(page).fields
    return fields["model"], fields["thinking"]


@pytest.mark.parametrize("how", ["with a message", "by itself"])
def test_a_tab_that_shows_an_older_choice_does_not_undo_a_newer_one(ada, stand_in, how):
    stale = as_shown(ada.ask("start", model=LITE).page)
    if how == "by itself":
        ada.post(f"{ada.chat_url}/settings", data={"model": PRO, "thinking": "high"})
    else:
        ada.ask("harder", model=PRO, thinking="high")

    stale.submit(message="from the other tab")

    assert chosen(ada.settled()) == (PRO, "high")
    assert stand_in.last.model == "gemini-3-pro"


def test_a_choice_made_in_that_tab_does_hold(ada):
    stale = as_shown(ada.ask("start", model=LITE).page)
    ada.ask("harder", model=PRO, thinking="high")

    stale.submit(message="quicker", thinking="low")

    assert chosen(ada.settled()) == (PRO, "low")


def test_a_program_gets_the_model_that_it_posts(ada, stand_in):
    ada.ask("start", model=LITE)
    ada.ask("harder", model=PRO)

    ada.post(f"{ada.chat_url}/turns", data={"message": "again", "model": LITE})

    assert ada.settled().turns[-1].status == "done"
    assert stand_in.last.model == "gemini-3-flash-lite"


@pytest.mark.parametrize(
    ("button", "model"), [("Continue", "gemini-3-pro"), ("Retry", "gemini-3-flash-lite")]
)
def test_continue_keeps_the_model_that_began_and_retry_takes_the_chats(ada, stand_in, button, model):
    turn = ada.ask("count", model=LITE)
    stand_in.will("One two", Finish("MAX_TOKENS"))
    ada.post(f"{turn.url}/regenerate", data={"model": PRO})

    ada.settled().turns[0].press(button)

    assert ada.settled().turns[0].status == "done"
    assert stand_in.last.model == model
