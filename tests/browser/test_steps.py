"""A tool's steps in Chromium, on the worker that runs them and on another."""

from threading import Event

from playwright.sync_api import expect

from tests.browsing import PHONE, send, serving
from tests.scripted_tools import Gate, call


def test_steps_show_live_in_every_tab_and_a_click_carries_the_answer_on(
    page, open_page, start_app, stand_in, add_tool
):
    add_tool("look", gate := Gate())
    pay = add_tool("pay", asks=True)
    stand_in.will("Let me look.", may_call := Event(), call("the price"))
    stand_in.will(call("the bill", "pay"))
    stand_in.will("Paid", may_end := Event(), " in full.")
    send(page, "Pay the bill")
    with serving(start_app()) as other_worker:
        phone = open_page(other_worker, **PHONE)

        def both_show(selector, text):
            for tab in page, phone:
                expect(tab.locator(selector)).to_have_text(text)

        both_show(".answer", "Let me look.")
        may_call.set()
        both_show(".step.running", "Using a tool the price")
        gate.open()
        both_show(".step.done summary", "Used a tool the price")
        both_show(".step.asking button", ["Allow", "Deny"])
        expect(page.get_by_text("Found the price.")).to_be_hidden()

        phone.get_by_role("button", name="Allow").dblclick()

        both_show(".answer p", ["Let me look.", "Paid"])
        may_end.set()
        both_show("[data-status=done] .answer p", ["Let me look.", "Paid in full."])
        assert pay.runs == ["the bill"]
        phone.close()
