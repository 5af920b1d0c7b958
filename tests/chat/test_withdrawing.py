"""Messages that are stopped while they wait."""

from io import BytesIO
from threading import Event

import pytest

from tests.visitor import HTMX


@pytest.fixture
def go_on(ada, stand_in):
    """Ada's chat is answering, and waits for this event to finish."""
    stand_in.will("half", event := Event(), " and the rest")
    ada.send("go")
    ada.until(lambda page: page.turns[0].answer)
    return event


def heard(stand_in):
    return "\n".join(request.text for request in stand_in.requests)


@pytest.mark.both_databases
def test_stop_takes_a_waiting_message_out_of_the_chat_and_back_to_the_box(ada, stand_in, go_on):
    for text in ("\nmy PIN is <b>4711", "keep this"):
        ada.send(text)

    stop = ada.open().turns[1].form("Stop")
    assert [stop.submit().status_code for _ in range(2)] == [303, 303]
    go_on.set()

    page = ada.settled()
    assert page.questions == ["go", "keep this"]
    # A browser drops the first of these line breaks.
    assert page.composer.fields["message"] == "\n\nmy PIN is <b>4711"
    assert ada.ask("last").page.composer.fields["message"] == ""
    assert "4711" not in heard(stand_in)
    assert len(stand_in.last.messages) == 5


def test_its_files_come_back_too_and_go_only_if_they_stay_ticked(ada, stand_in, go_on):
    ada.send("read these", files=[(BytesIO(b"wanted"), "a.txt"), (BytesIO(b"mistake"), "b.txt")])

    ada.open().turns[1].press("Stop")
    go_on.set()

    ticks = ada.settled().html.select("#composer [name=attachment][checked]")
    assert [tick.parent.text for tick in ticks] == ["a.txt", "b.txt"]
    ada.ask("read this", attachment=ticks[0]["value"])
    assert "wanted" in stand_in.last.text
    assert "mistake" not in heard(stand_in)


def test_the_text_is_kept_until_a_box_has_it(ada, go_on):
    ada.send("never mind")
    other_tab = ada.open()

    assert "never mind" in other_tab.turns[1].form("Stop").submit(headers=HTMX).text
    other_tab.composer.submit(message="from a tab that never showed it")

    assert ada.open().composer.fields["message"] == "never mind"


@pytest.mark.parametrize("by", ["edit", "bin"])
def test_a_waiting_message_that_something_else_stops_is_kept_but_goes_only_when_retried(
    ada, stand_in, go_on, by
):
    ada.send("held back")
    first, waiting = ada.open().turns
    if by == "edit":
        ada.post(f"{first.url}/edit", data={"question": "go again"})
        ada.settled()
        ada.post(f"{first.url}/show")
    else:
        ada.post(f"{ada.chat_url}/delete")
        ada.post(f"{ada.chat_url}/restore")

    held = ada.settled().turns[1]
    assert (held.question, held.status) == ("held back", "stopped")
    assert "Not sent to the AI" in held.text
    ada.ask("next")
    assert "held back" not in heard(stand_in)

    ada.post(f"{waiting.url}/regenerate")
    assert ada.settled().turns[1].answer == "Answer to: held back"
