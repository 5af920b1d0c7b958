"""Thoughts, a turn's menu and the Memory page, in a browser."""

from threading import Event

from playwright.sync_api import expect

from models import Topic
from tests.about_you.memory_page import seed_statements
from tests.browsing import ask, send
from tests.stand_in import Thought


def test_thoughts_grow_while_open_stay_open_and_are_fetched_for_an_older_turn(page, stand_in):
    begun, opened, read = Event(), Event(), Event()
    stand_in.will(begun, Thought("**First**"), opened, Thought(" and\nsecond"), read, "Yes")
    turn = send(page, "Well?")
    expect(turn.locator(".thoughts")).to_be_hidden()
    begun.set()

    turn.get_by_text("Thought process").click()
    opened.set()
    expect(turn.locator(".thoughts div")).to_have_text("**First** and second")
    read.set()
    expect(turn.locator(".thoughts strong")).to_be_visible()

    ask(page, "More")
    expect(turn.locator(".thoughts strong")).to_be_visible()
    page.reload(wait_until="networkidle")
    expect(turn.locator(".thoughts strong")).to_have_count(0)
    turn.get_by_text("Thought process").click()
    expect(turn.locator(".thoughts strong")).to_have_text("First")


def test_a_turns_menu_keeps_a_half_written_note_and_closes_after_an_action(page):
    turn = ask(page, "Hello")
    more = turn.get_by_title("More")
    more.click()
    turn.get_by_text("Remember this").click()
    turn.get_by_label("Saved memory").fill("Half")
    page.keyboard.press("Escape")
    expect(turn.get_by_label("Saved memory")).to_be_hidden()
    more.click()
    turn.get_by_text("Save to memory").click()
    expect(turn).to_contain_text("Added to your saved memories")

    turn.get_by_text("Forget this").click()
    expect(turn.locator(".panel")).to_contain_text("Forgotten.")
    expect(turn.locator(".menu > div")).to_be_hidden()
    more.click()
    turn.get_by_text("Remember again").click()

    expect(page.locator(".forgotten, .menu[open], .panel > *")).to_have_count(0)
    page.goto("/memory")
    expect(page.get_by_label("Saved memory", exact=True)).to_have_value("Half")


def test_removing_a_statement_keeps_the_readers_place_and_their_edit(app, page):
    seed_statements(app, {Topic.TASTE: [f"I like {n}" for n in range(40)]})
    page.goto("/memory")
    page.get_by_label("Search memory").fill("like")
    page.keyboard.press("Enter")
    page.wait_for_url("**q=like*")
    rows = page.locator("#about-you li")
    rows.nth(2).locator("textarea").fill("I like tea")

    rows.nth(30).get_by_title("Remove").click()

    expect(page.get_by_role("button", name="Undo")).to_be_in_viewport()
    expect(rows.nth(29)).to_be_in_viewport()
    page.get_by_role("button", name="Undo").click()
    expect(rows).to_have_count(40)
    expect(rows.first.locator("textarea")).to_have_value("I like tea")


def test_the_second_half_of_a_double_click_spares_the_next_row(app, page):
    seed_statements(app, {Topic.TASTE: ["I like tea", "I like jam", "I like figs"]})
    page.goto("/memory")
    rows = page.locator("#about-you li")
    with page.expect_navigation():
        rows.first.get_by_title("Remove").click()
    page.evaluate("addEventListener('submit', (e) => { e.preventDefault(); window.isSent = true; })")

    rows.first.get_by_title("Remove").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    assert (page.evaluate("window.isSent"), rows.count()) == (None, 2)
    rows.first.get_by_title("Remove").click()
    assert page.evaluate("window.isSent")


def test_a_switch_is_saved_as_it_is_flipped_with_what_was_typed(page):
    page.goto("/memory")
    page.get_by_label("Custom instructions").fill("Be brief.")

    page.get_by_role("switch", name="Use memory").click()

    expect(page.locator("#switches")).to_contain_text("Memory is off")
    expect(page.get_by_role("switch")).to_have_count(1)
    expect(page.get_by_role("switch")).to_be_focused()
    expect(page.get_by_label("Custom instructions")).to_have_text("Be brief.")


def test_an_error_is_seen_from_the_foot_of_the_memory_page(app, page):
    seed_statements(app, {Topic.TASTE: [f"I like {n}" for n in range(40)]})
    page.goto("/memory")
    last = page.locator("#about-you li").last
    last.locator("textarea").fill("")

    last.get_by_title("Save").click()

    expect(page.locator("#memory > .error")).to_be_in_viewport()
    page.errors.clear()
