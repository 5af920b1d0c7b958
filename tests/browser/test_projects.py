"""A project, from making it to deleting it."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_every_page import problems_of
from tests.browsing import BOX, DESKTOP, PHONE, ask, attach


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["1280", "390"])
def test_a_project_from_start_to_end(site, open_page, stand_in, device):
    page, problems = open_page(site, **device), []

    def check():
        page.wait_for_load_state()
        problems.extend(problems_of(page))

    page.goto("/projects")
    page.fill("[name=name]", "Harbour authority tender for the northern pier")
    page.check("[type=checkbox][name=separate]")
    check()
    page.click("text=Create project")
    attach(page, "tides")
    page.click("text=Add files")
    expect(page.locator("#files li")).to_have_count(1)
    project = page.url.partition("#")[0]

    page.click("main >> text=New chat")
    page.wait_for_load_state()
    page.fill(BOX, "A draft for the project")
    page.goto("/new")
    expect(page.locator(BOX)).to_have_value("")
    page.goto(project)
    page.click("main >> text=New chat")
    expect(page.locator(BOX)).to_have_value("A draft for the project")
    ask(page, "I am allergic to peanuts.")
    assert "tides.txt" in stand_in.last.text

    page.click("#chat-header .project")
    page.wait_for_url(project)
    check()
    page.click("#chats >> text=Move")
    page.wait_for_url("**/move")
    check()
    page.goto(f"{project}/delete")
    check()
    page.check("[value=bin]")
    page.click("button.danger")
    page.click("text=Undo")
    expect(page.locator("#projects a")).to_have_count(1)
    assert problems == []
