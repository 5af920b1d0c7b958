"""Gemini's code execution, and the images that its models make."""

import io
from threading import Event

import pytest
from sqlalchemy import select

from database import db
from models import User
from providers.base import ImageData
from replies import generated_images
from tests import office
from tests.office import cell
from tests.pictures import PNG, flag, saved
from tests.stand_in import Call, Finish, Image, RunCode
from tests.stand_in.tool_rules import signature_of
from tests.visitor import Visitor

PAINTER = "gemini-3-pro-image"
BLUE = saved(flag((32, 32)), "PNG")
DUMMY = "skip_thought_signature_validator"


@pytest.fixture
def files_on_disk(app):
    return lambda: list(app.config["SETTINGS"].attachments_dir.iterdir())


def draw(visitor, stand_in, *steps, question="Draw a flag"):
    stand_in.will(*steps or [Image(PNG)])
    return visitor.ask(question, model=f"gemini:{PAINTER}")


def images_of(turn):
    return [turn.page.visitor.get(image["src"]).data for image in turn.element.select(".generated img")]


def image_signatures(received):
    parts = (part for content in received.body["contents"] for part in content["parts"])
    sent = [part.get("thoughtSignature", "") for part in parts if "inlineData" in part]
    return ["its own" if each.replace("_", "/") == signature_of(PAINTER) else each for each in sent]


def stored_bytes(app):
    with app.app_context():
        return db.session.scalar(select(User.stored_bytes))


def test_code_runs_only_in_a_chat_that_has_it_switched_on(ada, stand_in):
    ada.ask("Hello")
    ada.ask("Add these", code="1")
    ada.ask("And these")

    assert [request.runs_code for request in stand_in.requests] == [False, True, True]


def test_there_is_no_switch_for_code_without_gemini(start_app, ada, stand_in):
    elsewhere = ada.on(start_app(GEMINI_API_KEY=None, OPENAI_BASE_URL=f"{stand_in.url}/v1"))

    assert ada.open("/new").html.select("#tool-switches [name=code]")
    assert not elsewhere.open("/new").html.select("#tool-switches [name=code]")


def test_code_its_output_and_its_chart_are_shown_in_order_among_calls(ada, stand_in):
    stand_in.will(RunCode("print('<b>')", "<b>\n"), Call("no_such_tool"))
    stand_in.will(RunCode("1/0", "ZeroDivisionError", "OUTCOME_FAILED"), Image(PNG), "Here.")

    turn = ada.ask("Chart it", code="1")

    first, call, second = (" ".join(step.text.split()) for step in turn.element.select(".step"))
    assert first == "Ran code print('<b>') Output<b>"
    assert "no_such_tool" in call
    assert second == "Ran code It ended with an error. 1/0 OutputZeroDivisionError"
    assert (turn.status, turn.answer, images_of(turn)) == ("done", "Here.", [PNG])


def test_code_that_leads_to_no_answer_is_not_taken_for_one(ada, stand_in):
    stand_in.will(RunCode("pass"))

    assert "The model sent an empty answer" in ada.ask("Go", code="1").text


def test_spreadsheets_reach_the_code_as_csv_until_they_are_deleted(ada, stand_in, files_on_disk):
    rows = [[cell("item"), cell("share")], [cell("tea, green"), cell(0.25, "0.0%")], [cell("茶"), cell(3)]]
    table = "城市,人口\n" + "北京市朝阳区,三百四十五万\n上海市浦东新区,五百六十八万\n" * 5
    files = [
        (io.BytesIO(office.xlsx(Sales=rows, Costs=[[cell(7)]])), "book.xlsx"),
        (io.BytesIO(table.encode("gb18030")), "cities.csv"),
        (io.BytesIO(b"Only notes"), "notes.txt"),
    ]

    turn = ada.ask("Sum them", files=files)
    assert stand_in.last.files == []
    later = ada.ask("With code", code="1")

    sheets = ['item,share\n"tea, green",0.25\n茶,3\n', "7\n", table]
    assert stand_in.last.files == [("text/csv", sheet.encode()) for sheet in sheets]
    assert "book.xlsx, sheet Costs" in stand_in.last.text
    assert "Only notes" in stand_in.last.text
    for each in later, turn:
        ada.open(each.url).form("Delete message and answer").submit()
    assert files_on_disk() == []


def test_a_spreadsheet_too_large_for_code_is_still_given_as_text(ada, stand_in, monkeypatch):
    monkeypatch.setattr("documents.spreadsheets.MOST_BYTES", 5)

    ada.ask("Sum it", code="1", files=[(io.BytesIO(b"a,b\n1,2\n"), "sums.csv")])

    assert (stand_in.last.files, "a,b\n1,2" in stand_in.last.text) == ([], True)


@pytest.mark.both_databases
def test_an_image_alone_is_an_answer_that_counts_as_storage_until_it_is_deleted(
    ada, bo, app, stand_in, files_on_disk
):
    turn = draw(ada, stand_in, Image(BLUE, is_draft=True), Image(PNG))

    assert (turn.status, turn.answer, images_of(turn)) == ("done", "", [PNG])
    assert stand_in.last.body["generationConfig"] == {"responseModalities": ["TEXT", "IMAGE"]}
    assert (len(stand_in.requests), turn.element.select(".asked img")) == (1, [])
    assert bo.get(turn.element.select_one(".generated img")["src"]).status_code == 404
    assert stored_bytes(app) > len(PNG)
    ada.open(turn.url).form("Delete message and answer").submit()
    assert (stored_bytes(app), files_on_disk()) == (0, [])


def test_the_next_message_edits_an_image_with_its_signature(ada, stand_in):
    draw(ada, stand_in)
    draw(ada, stand_in, "Bluer:", Image(BLUE), question="Make it blue")
    draw(ada, stand_in, question="Smaller")

    assert [text for _, text in stand_in.last.messages] == [
        "Draw a flag",
        "",
        "Make it blue",
        "Bluer:",
        "Smaller",
    ]
    assert stand_in.last.files == [("image/png", PNG), ("image/png", BLUE)]
    assert image_signatures(stand_in.last) == ["its own"] * 2


def test_a_forgotten_image_is_not_sent_nor_the_signature_of_one_made_from_it(ada, stand_in):
    first = draw(ada, stand_in)
    draw(ada, stand_in, Image(BLUE), question="Make it blue")

    ada.open(first.url).form("Forget this").submit()
    draw(ada, stand_in, question="Smaller")

    assert (stand_in.last.files, image_signatures(stand_in.last)) == ([("image/png", BLUE)], [DUMMY])


def test_an_images_signature_is_withheld_once_a_note_that_it_saw_is_deleted(ada, stand_in):
    ada.open("/memory").form("Add to memory").submit(text="My flag is secret")
    draw(ada, stand_in)
    assert "My flag is secret" in stand_in.last.system

    ada.open("/memory").form("Delete").submit()
    draw(ada, stand_in, question="Smaller")

    assert image_signatures(stand_in.last) == [DUMMY]


@pytest.mark.parametrize("kind", ["note", "statement", "quote"])
def test_an_images_signature_does_not_take_memory_into_a_separate_project(ada, stand_in, kind):
    if kind == "note":
        ada.open("/memory").form("Add to memory").submit(text="My flag is vermilion")
    else:
        ada.ask("I live in Vermilion." if kind == "statement" else "Translate: draw a flag in vermilion")
        ada.new_chat()
    draw(ada, stand_in)
    draw(ada, stand_in, question="Bluer")
    assert ("vermilion" in stand_in.requests[-2].text.lower(), image_signatures(stand_in.last)) == (
        True,
        ["its own"],
    )

    ada.move_chat(ada.chat_url, ada.new_project(separate="1"))
    draw(ada, stand_in, question="Smaller")

    assert image_signatures(stand_in.last) == [DUMMY] * 2


def test_another_model_sees_the_last_answers_image_without_its_signature(ada, stand_in):
    draw(ada, stand_in)

    ada.ask("What is that?", model="gemini:gemini-flash-latest")
    assert image_signatures(stand_in.last) == [""]
    assert "You made this image" in stand_in.last.messages[-1][1]
    ada.ask("Thanks")
    assert stand_in.last.files == []


def test_a_new_version_neither_gets_nor_shows_the_old_ones_image(ada, stand_in):
    turn = draw(ada, stand_in)
    stand_in.will(Image(BLUE))

    turn.press("Regenerate")

    assert (images_of(ada.settled().turns[0]), stand_in.last.files) == ([BLUE], [])


@pytest.mark.parametrize("content", [b'<svg xmlns="http://www.w3.org/2000/svg" onload="x()"/>', PNG[:60]])
def test_what_is_no_whole_image_is_not_kept(ada, stand_in, files_on_disk, content):
    turn = draw(ada, stand_in, Image(content))

    assert ("sent something unreadable" in turn.text, images_of(turn), files_on_disk()) == (True, [], [])


def test_an_image_for_a_turn_that_was_taken_over_or_deleted_is_not_kept(ada, app, files_on_disk):
    turn = ada.ask("Hello")

    with app.app_context():
        assert generated_images.store(ImageData(PNG), turn.id, "an old claim") is None
        assert generated_images.store(ImageData(PNG), turn.id + 1, None) is None
    assert files_on_disk() == []


def test_stop_keeps_an_image_that_has_arrived(ada, stand_in):
    stand_in.will(Image(PNG), Event())
    ada.send("Draw a flag", model=f"gemini:{PAINTER}")

    ada.until(lambda page: images_of(page.turns[0])).turns[0].press("Stop")

    turn = ada.settled().turns[0]
    assert (turn.status, images_of(turn)) == ("stopped", [PNG])
    assert "Continue" not in turn.text


@pytest.mark.parametrize(
    ("reason", "explanation", "is_asked_again"),
    [("IMAGE_SAFETY", "would not make this image", False), ("NO_IMAGE", "made no image", True)],
)
def test_the_ends_of_image_models_are_explained(ada, stand_in, reason, explanation, is_asked_again):
    assert explanation in draw(ada, stand_in, Finish(reason)).text

    draw(ada, stand_in, question="A cat, then")
    assert ("Draw a flag" in stand_in.last.text) == is_asked_again


def test_a_restored_image_can_still_be_edited(ada, stand_in, cli, start_app, monkeypatch, tmp_path):
    draw(ada, stand_in)
    cli("backup", "all.zip")
    monkeypatch.setenv("FORGETMENOT_DATA_DIR", str(tmp_path / "restored"))
    cli("restore", "all.zip")
    restored = Visitor(start_app(), "ada")
    restored.open_chat(ada.chat_url)

    draw(restored, stand_in, question="Smaller")

    assert (stand_in.last.files, image_signatures(stand_in.last)) == ([("image/png", PNG)], [DUMMY])
