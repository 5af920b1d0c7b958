""" "About you" in imports and exports."""

import json

import pytest

from tests.about_you.memory_page import MemoryPage
from tests.about_you.test_giving import ALLERGY, about, tell
from tests.api.openai_client import Program
from tests.transfer.exports import chatgpt, unzipped
from tests.transfer.test_export import exported

HOME, JOB = "I live in Tromsø.", "I work as a nurse."


def test_the_memory_page_is_full_as_soon_as_an_import_ends(ada, bring):
    bring([chatgpt("Dinner", f"{ALLERGY} What can I cook?", "Pasta."), chatgpt("Moving", HOME, "Nice.")])

    assert MemoryPage.of(ada).statements == [ALLERGY, HOME]


@pytest.mark.both_databases
def test_pinning_removing_and_correcting_survive_an_export_and_hold_when_said_again(
    app, ada, bo, bring, stand_in
):
    tell(bo, ALLERGY, f"{JOB} Any tips?", f"Hello! {HOME}")
    MemoryPage.of(bo).rewrite(HOME, "I live in Bergen.").press("Pin", ALLERGY).press("Remove", JOB)

    bring(exported(app, "bo"), "bo.zip")

    memory = MemoryPage.of(ada)
    assert memory.statements == [ALLERGY, "I live in Bergen."]
    assert "Pinned" in memory.rows[ALLERGY].text
    assert "Corrected" in memory.rows["I live in Bergen."].text
    tell(ada, HOME, JOB)
    assert MemoryPage.of(ada).statements == memory.statements
    assert "nurse" not in about(ada, stand_in)


def test_what_was_never_about_the_user_does_not_become_so_by_an_export(app, ada, bo, bring):
    bo.ask(f"Remember that {ALLERGY}").press("Undo")
    Program(bo, stores_chats=True).complete({"role": "system", "content": "Rate this customer's mood."}, JOB)
    tell(bo, HOME)
    assert MemoryPage.of(bo).statements == [HOME]

    bring(exported(app, "bo"), "bo.zip")

    assert MemoryPage.of(ada).statements == [HOME]


def test_an_export_that_does_not_list_them_all_is_read_for_statements(app, ada, bo, bring):
    tell(bo, HOME)
    [chat] = json.loads(unzipped(exported(app, "bo"))["chats.json"])
    del chat["has_all_statements"], chat["turns"][0]["statements"]

    bring(chat)

    assert MemoryPage.of(ada).statements == [HOME]
