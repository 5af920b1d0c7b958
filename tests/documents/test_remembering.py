"""Documents in recall and search, under every rule of privacy."""

import pytest

from chat.extraction_backlog import ExtractionBacklog
from documents import texts
from repeats.removed_items import FILE_CHARACTERS
from tests import office
from tests.office import cell
from tests.visitor import Visitor

LEASE = office.pdf("Between the parties", "The deposit is 1840 euros.", "押金在退租后退还")


def found(visitor, words):
    hits = visitor.open(f"/search?q={words}").html.select("main .hit span")
    return [" ".join(hit.text.split()) for hit in hits]


@pytest.fixture
def recalled(stand_in):
    def ask_elsewhere(visitor, question="How large is my deposit?"):
        visitor.new_chat()
        visitor.ask(question)
        return stand_in.last.messages[-1][1]

    return ask_elsewhere


@pytest.mark.both_databases
def test_a_quote_and_a_search_result_name_the_file_and_its_page(ada, bo, attach, recalled):
    attach(ada, "tenancy.pdf", LEASE)

    assert found(ada, "euros deposit") == ["tenancy.pdf · page 2 The deposit is 1840 euros."]
    assert found(ada, "退租") == ["tenancy.pdf · page 3 押金在退租后退还"]
    assert found(ada, "tenancy") == ["tenancy.pdf"]
    assert found(ada, "parties euros") == found(bo, "euros") == []
    assert '\nDocument "tenancy.pdf", page 2: The deposit is 1840 euros.\n' in recalled(ada)
    assert "tenancy.pdf · page 2" in " ".join(ada.open(f"{ada.open().turns[0].url}/given").text.split())
    assert "1840" not in recalled(bo)


@pytest.mark.both_databases
def test_sheets_slides_and_text_files_are_found_too(ada, attach, recalled):
    rows = [[cell("Item"), cell("Euros")], [cell("Deposit"), cell(1840)]]
    attach(ada, "a.xlsx", office.xlsx(Notes=[[cell("None")]], Costs=rows))
    attach(ada, "a.pptx", office.pptx("Plan", "Deposit first"))
    attach(ada, "a.txt", b"Pay the deposit")

    assert found(ada, "deposit") == [
        "a.txt Pay the deposit",
        "a.pptx · slide 2 Deposit first",
        "a.xlsx · sheet “Costs” | Item | Euros | | Deposit | 1840 |",
    ]
    assert "Document \"a.xlsx\", sheet 'Costs', whose first row is | Item | Euros |: " in recalled(ada)


@pytest.mark.parametrize(
    ("action", "is_searched"), [("forget", True), ("remove", True), ("bin", False), ("private", False)]
)
def test_what_is_taken_from_the_model_is_not_recalled(ada, attach, recalled, action, is_searched):
    url = ada.new_chat(private=action == "private")
    turn = attach(ada, "lease.pdf", LEASE)
    assert bool(found(ada, "1840")) == (action != "private")

    if action == "remove":
        ada.open(f"{url}/settings").form("Remove").submit()
    elif action != "private":
        ada.post(f"{turn.url}/forget" if action == "forget" else f"{url}/delete")

    assert bool(found(ada, "1840")) == is_searched
    assert "1840" not in recalled(ada)


def test_a_document_is_not_recalled_to_another_provider_without_consent(
    ada, attach, recalled, on_local_model
):
    attach(ada, "lease.pdf", LEASE)

    assert "1840" not in recalled(on_local_model())


@pytest.mark.parametrize("pages_before", [0, FILE_CHARACTERS // 1500])
def test_forgetting_a_pdf_withholds_an_answer_that_repeats_it(ada, attach, stand_in, pages_before):
    filler = ["The tenant keeps the garden tidy.\n" * 50] * pages_before
    turn = attach(ada, "lease.pdf", office.pdf(*filler, "The safe opens with 73915."))
    for question, answer in [("The code?", "It is 73915."), ("A colour?", "Try blue.")]:
        stand_in.default = lambda _request, answer=answer: [answer]
        ada.ask(question)

    ada.post(f"{turn.url}/forget")
    ada.ask("Go on")

    assert "73915" not in stand_in.last.text
    assert "Try blue." in stand_in.last.text


def test_a_document_stored_without_its_text_is_read_in_the_background(ada, attach, stored, start_app):
    attach(ada, "lease.pdf", LEASE)
    stored()[-1].unlink()

    restarted = ada.on(start_app())

    restarted.until(lambda _page: found(restarted, "1840"))


def test_an_index_that_was_built_before_a_document_was_read_takes_it_up(ada, attach, stored, start_app):
    attach(ada, "lease.pdf", LEASE)
    stored()[-1].unlink()
    with ada.app.app_context(), texts.backlog_lock():
        restarted = ada.on(start_app())
        assert found(restarted, "1840") == []

    with ada.app.app_context():
        ExtractionBacklog().read(wait=True)

    restarted.until(lambda _page: found(restarted, "1840"))


def test_an_imported_document_is_read(ada, attach, app, add_user, cli, tmp_path):
    attach(ada, "lease.pdf", LEASE)
    name = add_user("cy")
    cli("export", str(tmp_path / "ada.zip"), "--user", "ada")

    cli("import", str(tmp_path / "ada.zip"), "--user", name)

    assert found(Visitor(app, name), "1840") == ["lease.pdf · page 2 The deposit is 1840 euros."]
