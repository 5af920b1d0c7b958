""" "About you" in imports and exports."""

import pytest

from tests.about_you.memory_page import MemoryPage
from tests.about_you.test_giving import ALLERGY, about, tell
from tests.transfer.exports import chatgpt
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
