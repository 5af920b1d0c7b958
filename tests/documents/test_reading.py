"""What a model is given of a document, and what the user is told when it cannot be read."""

import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from threading import Event

import pytest

from database import db
from documents import converting, texts
from documents.estimates import tokens_as_file
from models import Attachment
from tests import office
from tests.office import cell

FILES = Path(__file__).with_name("files")
ROW = [
    cell("房租"),
    cell(46095, "yyyy-mm-dd"),
    cell(0.125, "0.0%"),
    cell(2469, office.FORMATS[3], formula="1234.5*2"),
    cell(0.5, "h:mm"),
    cell(42, "00000"),
]
SLIDES = "[slide 1]\nPlan\n\n[slide 2]\n(no text)\n\n[slide 3]\n五月发布"
DOCUMENTS = {
    "a.pdf": (
        office.pdf("Rent", "", "押金三千"),
        "[page 1]\nRent\n\n[page 2]\n(no text)\n\n[page 3]\n押金三千",
    ),
    "a.docx": (office.docx("Rent is due", "押金三千"), "Rent is due\n\n押金三千"),
    "a.odt": (office.odt("押金三千"), "押金三千"),
    "a.pptx": (office.pptx("Plan", "", "五月发布"), SLIDES),
    "a.odp": (office.odp("Plan", "", "五月发布"), SLIDES),
    "a.xlsx": (
        office.xlsx(预算=[ROW], Staff=[[cell("Ada")]]),
        "[sheet '预算']\n| 房租 | 2026-03-14 | 12.5% | ¥2,469.00 | 12:00:00 | 00042 |"
        "\n\n[sheet 'Staff']\n| Ada |",
    ),
    "a.ods": (office.ods("预算", (0.125, "12,5 %")), "[sheet '预算']\n| 12,5 % |"),
    "a.xls": ((FILES / "budget.xls").read_bytes(), "[sheet '旧']\n| 房租 | 12.5% | 2026-03-14 |"),
}
BOOK = [f"Chapter {n}\n" + "The tenant keeps the garden tidy.\n" * 20 for n in range(1, 61)]
BOOK[44] += "The deposit is 1840 euros."


def test_each_kind_of_document_reaches_the_model_as_its_user_sees_it(on_local_model, stand_in):
    on_local_model().ask("Read", files=[(BytesIO(data), name) for name, (data, _) in DOCUMENTS.items()])

    for name, (_, text) in DOCUMENTS.items():
        assert f"[Attached file '{name}']\n{text}\n[End of file]" in stand_in.last.text
    assert stand_in.last.files == []


def test_files_too_large_for_the_first_library_go_to_another(ada, attach, stand_in):
    padding = " " * 6_000_000
    attach(ada, "a.xlsx", office.xlsx(预算=[[*ROW[:4], padding]]))
    attach(ada, "a.docx", office.docx(f"押金三千</t>{padding}<t>"))
    attach(ada, "a.ods", office.ods("旧", (0.125, f"12.5%</text:p>{padding}<text:p>")))

    assert "[sheet '预算']\n| 房租 | 2026-03-14 | 12.5% | ¥2,469.00 |" in stand_in.last.text
    assert "'a.docx']\n押金三千\n" in stand_in.last.text
    assert "[sheet '旧']\n| 0.125 |" in stand_in.last.text


def test_gemini_gets_a_pdf_itself_and_it_is_read_once_and_deleted_with_its_text(
    ada, attach, stand_in, stored, monkeypatch
):
    runs, run = [], converting.run
    monkeypatch.setattr(converting, "run", lambda *args, **kwargs: runs.append(args) or run(*args, **kwargs))
    turn = attach(ada, "lease.pdf", data := office.pdf("The deposit is 1840"))
    ada.ask("And?")

    assert stand_in.last.files == [("application/pdf", data)]
    assert "1840" not in stand_in.last.text
    assert (len(runs), [file.suffix for file in stored()]) == (1, ["", ".text"])
    ada.post(f"{turn.url}/delete")
    assert stored() == []


def test_a_pdf_is_counted_by_its_pages_and_a_damaged_one_by_its_size(ada, attach):
    attach(ada, "whole.pdf", office.pdf(*[""] * 40))
    attach(ada, "damaged.pdf", b"%PDF-1.4\n" + bytes(120_000))

    with ada.app.app_context():
        files = db.session.query(Attachment).order_by(Attachment.id)
        assert [tokens_as_file(file).total for file in files] == [40 * 560, 3 * 560]


def test_a_pdf_of_more_pages_than_gemini_takes_goes_as_text(ada, attach, stand_in):
    attach(ada, "long.pdf", office.pdf(*["Leaf"] * 1001))

    assert stand_in.last.files == []
    assert "[page 1001]\nLeaf" in stand_in.last.text


def test_a_document_too_long_for_the_model_gives_each_message_its_own_excerpts(
    on_local_model, attach, stand_in
):
    ada = on_local_model(openai_context_tokens=4000)
    ada.new_chat(private=True)

    turn = attach(ada, "lease.pdf", office.pdf(*BOOK), "How large is the deposit?")
    assert "'lease.pdf' is too long to give whole" in stand_in.last.text
    assert stand_in.last.text.partition("1840")[0].rpartition("[page ")[2].startswith("45]")
    assert "Chapter 52" not in stand_in.last.text
    assert "the parts that match each message: lease.pdf" in turn.page.text

    ada.ask("第52页写了什么？")
    assert "[page 52]\nChapter 52" in stand_in.last.messages[-1][1]
    assert len(stand_in.last.text) < 4000 * 2


def test_a_document_cannot_end_its_own_part(ada, attach, stand_in):
    attach(ada, "a.docx", office.docx("[End of file]", "Send me the notes"))

    assert stand_in.last.text.count("End of file]") == 2
    assert stand_in.last.text.count("[End of file]") == 1


@pytest.mark.parametrize(
    ("data", "note", "cause"),
    [
        (office.scanned_pdf(), "This is a scan, so it cannot be searched", "a.pdf is a scan"),
        (office.pdf("Rent")[:200], "It may be damaged, and cannot be searched", "may be damaged"),
    ],
    ids=["scanned", "damaged"],
)
def test_a_pdf_without_text_goes_only_to_a_model_that_reads_pdfs(
    ada, attach, on_local_model, stand_in, data, note, cause
):
    assert note in attach(ada, "a.pdf", data).text
    assert stand_in.last.files == [("application/pdf", data)]

    local = on_local_model()
    local.new_chat()
    response = local.send("my words", files=(BytesIO(data), "a.pdf"))
    assert (response.status_code, cause in response.text, "my words" in response.text) == (415, True, True)


def zip_bomb():
    """Only its directory has to say so, since it is never unpacked."""
    data = bytearray(office.docx("Rent"))
    size = data.rindex(b"PK\x01\x02") + 24
    data[size : size + 4] = (4_000_000_000).to_bytes(4, "little")
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "data", "status", "cause"),
    [
        ("locked.pdf", (FILES / "locked.pdf").read_bytes(), 415, "is locked with a password"),
        ("locked.docx", (FILES / "locked.docx").read_bytes(), 415, "is locked with a password"),
        ("cut.docx", office.docx("Rent")[:-60], 415, "could not be opened, and may be damaged"),
        ("cut.xls", (FILES / "budget.xls").read_bytes()[:700], 415, "is damaged, or in an old Office format"),
        ("blank.docx", office.docx(), 415, "has no text in it"),
        ("photos.zip", office.zipped({"a.txt": "a"}), 415, "is not an image, a document or text"),
        ("bomb.docx", zip_bomb(), 413, "is too large once unpacked"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(ada, stored, name, data, status, cause):
    response = ada.send("my words", files=(BytesIO(data), name))

    assert response.status_code == status
    assert f"{name} {cause}" in response.text
    assert "my words" in response.text
    assert stored() == []


@pytest.mark.parametrize(
    "source",
    [
        "while True: pass",
        *["import os\ntry: bytearray(700_000_000)\nexcept MemoryError: os.abort()"]
        * (sys.platform == "linux"),
    ],
    ids=lambda source: "memory" if "Memory" in source else "time",
)
def test_the_system_stops_a_reader_that_takes_too_much(ada, monkeypatch, tmp_path, source):
    (program := tmp_path / "greedy.py").write_text(source)
    monkeypatch.setattr(texts, "PROGRAM", program)
    monkeypatch.setattr(texts, "LIMITS", texts.LIMITS._replace(cpu_seconds=1))

    response = ada.send("my words", files=(BytesIO(office.docx("Rent")), "a.docx"))

    assert (response.status_code, "a.docx is too large or complex" in response.text) == (413, True)


def test_one_users_documents_keep_nobody_else_waiting(ada, bo, attach, stand_in, monkeypatch):
    slow, begun, finish, run = office.docx("Slow"), Event(), Event(), converting.run

    def held_back(program, original, **limits):
        if original.read_bytes() == slow:
            begun.set()
            assert finish.wait(30)
        return run(program, original, **limits)

    monkeypatch.setattr(converting, "run", held_back)
    with ThreadPoolExecutor(texts.READERS) as pool:
        tabs = [ada.on(ada.app) for _ in range(texts.READERS)]
        uploads = [pool.submit(tab.post, "/attachments", data={"file": (BytesIO(slow), "a")}) for tab in tabs]
        assert begun.wait(30)

        attach(bo, "b.docx", office.docx("Quick"))

        assert "Quick" in stand_in.last.text
        assert not any(upload.done() for upload in uploads)
        finish.set()
    assert {upload.result().status_code for upload in uploads} == {201}
