"""Files sent with a question."""

import io
import random
import re
from base64 import urlsafe_b64decode
from pathlib import Path
from threading import Event

import pytest
from sqlalchemy import update

from chat import attachments
from database import rows_changed, writing
from models import Attachment
from tests.accounts.steps import change_all, together
from tests.pictures import PNG
from tests.stand_in import Fail, Http
from tests.visitor import Page

PDF = b"%PDF-1.4\n" + bytes(64)


@pytest.fixture
def app(start_app):
    return start_app(history_pairs=2, recall_tokens=0)


@pytest.fixture
def stored(environment):
    return lambda: list(Path(environment["FORGETMENOT_DATA_DIR"], "attachments").iterdir())


def upload(name, data):
    return io.BytesIO(data), name


@pytest.mark.both_databases
def test_files_reach_the_model_and_stay_past_the_window(ada, start_app, stand_in):
    ada.ask("look", files=[upload("cat.png", PNG), upload("a.pdf", PDF), upload("todo.txt", b"buy oat milk")])
    for n in range(3):
        ada.ask(f"q{n}")

    for worker in (ada, ada.on(start_app(history_pairs=2, recall_tokens=0))):
        worker.ask("and now?")

        assert stand_in.last.files == [("image/png", PNG), ("application/pdf", PDF)]
        assert "buy oat milk" in stand_in.last.text
        assert "look" not in stand_in.last.text.rpartition("</earlier_in_this_chat>")[2]
    assert "The AI can read 3 files" in ada.open().text


TEXTS = [
    *[("姓名,年龄\n张三,30", encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "gb18030")],
    ("├── src\n│   └── a.py", "utf-8"),
    ("GIFT,price\ncafé,£3", "utf-8"),
    ("α = 0.05\nβ = 0.2\nμ = 3.1\nσ = 0.4", "utf-8"),
    ("été\nélève\nà côté\nbébé", "utf-8"),
    ("see ~{ab~} in the template", "utf-8"),
    ("\x1b[32mINFO\x1b[0m started", "utf-8"),
    ("id,name\n" * 30_000 + "7,Zoë", "utf-8"),
    ("It’s what we’ve agreed and I’m happy with it.", "windows-1252"),
    ("Room,Temp\nKitchen,21°C\nCellar,12°C\n", "windows-1252"),
    ("Name;Straße;Ort\nMüller;Hauptstraße 5;Köln\nSchäfer;Mühlenweg 2;Düsseldorf", "windows-1252"),
    ("Nom;Ville;Montant\nHélène Lefèvre;Orléans;12,50 €\nFrançois Noël;Besançon;8,00 €", "windows-1252"),
    ("姓名,部門,備註\n王小明,業務部,下週一請假\n陳美玲,會計部,負責年度預算與報表", "big5"),
    ("氏名,部署,備考\n山田太郎,営業部,来週の月曜日は休みです\n佐藤花子,経理部,予算を担当しています", "cp932"),
]


@pytest.mark.parametrize(("text", "encoding"), TEXTS, ids=lambda value: value[:12])
def test_a_text_file_reads_as_it_was_saved_and_shows_any_encoding_but_utf8(ada, stand_in, text, encoding):
    turn = ada.ask("读一下", files=upload("备忘.txt", text.replace("\n", "\r\n").encode(encoding)))

    assert f"'备忘.txt']\n{text}\n" in stand_in.last.text
    shown = [badge.text.lower() for badge in turn.element.select(".file .badge")]
    assert shown == ([] if encoding.startswith("utf-8") else [encoding])


@pytest.mark.both_databases
@pytest.mark.parametrize(("text", "encoding"), [("α = 0.05", "utf-8"), ("姓名,年龄\n张三,30", "gb18030")])
def test_a_file_that_the_first_release_took_for_chinese_reads_rightly(
    ada, start_app, stand_in, text, encoding
):
    ada.ask("read", files=upload("old.txt", text.encode(encoding)))
    with ada.app.app_context(), writing():
        rows_changed(update(Attachment).values(encoding="gb18030"))

    ada.on(start_app()).ask("again")

    assert f"'old.txt']\n{text}\n" in stand_in.last.text


def told(request, place):
    """One message's parts: each text, and the last byte of each file."""
    parts = request.body["contents"][place]["parts"]
    blobs = [part.get("inlineData") for part in parts]
    return " ".join(
        f"<{urlsafe_b64decode(blob['data'])[-1:].decode()}>" if blob else part["text"]
        for part, blob in zip(parts, blobs, strict=True)
    )


@pytest.mark.both_databases
def test_files_are_named_in_the_order_chosen_and_later_labelled_as_from_earlier(ada, start_app, stand_in):
    def uploaded(name, data):
        return Page(ada, ada.post("/attachments", data={"file": upload(name, data)})).html.input["value"]

    second, first = uploaded("lease-2027.pdf", PDF + b"7"), uploaded("lease-2026.pdf", PDF + b"6")
    in_order = r"lease-2026\.pdf\W+<6>.*lease-2027\.pdf\W+<7>"

    turn = ada.ask("What changed?", attachment=[first, second])
    assert re.search(in_order, told(stand_in.last, 0))
    assert [file.text for file in turn.element.select(".file span")] == ["lease-2026.pdf", "lease-2027.pdf"]

    turn.press("Regenerate")
    ada.settled()
    ada.ask("Thanks")
    assert re.search(in_order, told(stand_in.last, 0))
    assert "earlier" not in told(stand_in.last, 0)

    ada.ask("A recipe, please")
    ada.on(start_app(history_pairs=2, recall_tokens=0)).ask("Another")
    labelled = rf"attached earlier in this chat.*{in_order}.*End of the files from earlier.*Thanks"
    assert re.search(labelled, told(stand_in.last, 0), re.DOTALL)


def test_a_file_can_be_sent_with_no_words(ada):
    turn = ada.ask("", files=upload("cat.png", PNG))

    assert turn.status == "done"
    assert turn.page.html.h1.text == "cat.png"


def test_a_file_is_served_only_to_its_owner_and_never_as_a_page(ada, bo):
    html = b"<html><script>alert(1)</script></html>"
    url = ada.ask("read", files=upload("页面.html", html)).element.select_one("a.file")["href"]

    with ada.get(url) as response:
        assert (response.data, response.mimetype) == (html, "text/plain")
        assert response.headers["Content-Disposition"].startswith("attachment")
        assert response.headers["Cache-Control"] == "no-store"
    assert bo.get(url).status_code == 404
    assert bo.send("mine now", attachment=url.rpartition("/")[2]).status_code == 404


def test_a_removed_file_leaves_the_context_and_can_be_put_back(ada, stand_in):
    ada.ask("look", files=upload("cat.png", PNG))

    ada.open(f"{ada.chat_url}/settings").form("Remove").submit()
    ada.ask("without")
    assert stand_in.last.files == []

    ada.open(f"{ada.chat_url}/settings").form("Put back").submit()
    ada.ask("with")
    assert len(stand_in.last.files) == 1


def test_an_older_file_that_makes_the_model_refuse_is_named_and_can_be_dropped(ada, stand_in):
    ada.ask("look", files=upload("odd.pdf", PDF))
    stand_in.default = lambda request: [Fail("rejected")] if request.files else ["Fine"]

    turn = ada.ask("next")
    assert "odd.pdf may be the cause" in turn.text
    turn.press("Remove and retry")

    assert ada.settled().turns[-1].answer == "Fine"


def test_when_one_of_two_files_is_rejected_both_are_named_and_one_can_be_dropped(ada, stand_in):
    odd = ("application/pdf", PDF)
    stand_in.default = lambda request: [Fail("rejected")] if odd in request.files else ["Fine"]

    turn = ada.ask("compare", files=[upload("cat.png", PNG), upload("odd.pdf", PDF)])
    cat, pdf = turn.element.select(".outcome .spread")
    assert "this message and its files are left out" in turn.text
    assert "cat.png may be the cause" in cat.text
    assert "odd.pdf may be the cause" in pdf.text
    turn.page.form("Remove and retry", within=pdf).submit()

    assert [turn.answer for turn in ada.settled().turns] == ["Fine"]
    ada.ask("next")
    assert "compare" in stand_in.last.messages[0][1]
    assert stand_in.last.files == [("image/png", PNG)]


def test_a_model_that_takes_no_images_is_asked_again_without_any(ada, start_app, stand_in):
    refusal = Http(404, {"error": {"message": "No endpoints found that support image input", "code": 404}})
    stand_in.default = lambda request: [refusal] if request.files else ["Fine"]
    ada = ada.on(start_app(GEMINI_API_KEY=None, OPENAI_BASE_URL=f"{stand_in.url}/v1"))

    turn = ada.ask("look", files=[upload("a.png", PNG), upload("list.txt", b"milk"), upload("b.png", PNG)])
    assert "a.png, b.png may be the cause" in turn.text
    without = [field["value"] for field in turn.element.select("[name=without]")]
    turn.form("Remove and retry").submit(without=without)

    assert ada.settled().turns[0].answer == "Fine"
    assert "milk" in stand_in.last.text


def test_an_edit_can_remove_a_file_which_the_old_version_keeps(ada, stand_in):
    turn = ada.ask("compare", files=[upload("cat.png", PNG), upload("odd.pdf", PDF)])
    editor = ada.open(f"{turn.url}/edit")
    box = next(label.input for label in editor.html.select("label") if "Remove odd.pdf" in label.text)

    editor.form("Send as a new version").submit(**{box["name"]: box["value"]})

    version = ada.settled().turns[0]
    assert stand_in.last.files == [("image/png", PNG)]
    assert "odd.pdf" not in version.text
    version.press("Previous version")
    ada.ask("next")
    assert len(stand_in.last.files) == 2


@pytest.mark.parametrize("action", ["regenerate", "edit"])
def test_a_removed_file_can_still_be_put_back_in_a_new_version(ada, stand_in, action):
    turn = ada.ask("look", files=upload("a.pdf", PDF))
    ada.open(f"{ada.chat_url}/settings").form("Remove").submit()

    ada.post(f"{turn.url}/{action}", data={"question": "look again"})
    assert ada.settled().turns[0].id != turn.id
    assert stand_in.last.files == []

    ada.open(f"{ada.chat_url}/settings").form("Put back").submit()
    ada.ask("with")
    assert stand_in.last.files == [("application/pdf", PDF)]


def test_a_refused_new_file_does_not_spoil_the_next_message(ada, stand_in):
    stand_in.default = lambda request: [Fail("rejected")] if request.files else ["Fine"]
    ada.ask("look", files=upload("odd.pdf", PDF))

    assert ada.ask("next").answer == "Fine"


def test_the_page_shows_when_older_files_no_longer_fit(ada, start_app, stand_in):
    small = ada.on(
        start_app(GEMINI_API_KEY=None, OPENAI_BASE_URL=f"{stand_in.url}/v1", openai_context_tokens=2000)
    )
    small.ask("one", files=upload("old.txt", b"apple " * 500))

    page = small.ask("two", files=upload("new.txt", b"berry " * 500)).page

    assert "[Attached file 'old.txt']" not in stand_in.last.text
    assert "[Attached file 'new.txt']" in stand_in.last.text
    assert "old.txt" in page.html.select_one("#files-given").text


@pytest.mark.parametrize(
    ("name", "data", "status", "why"),
    [
        ("junk.txt", random.Random(1).randbytes(2000), 415, "not an image, a document or text"),
        ("empty.txt", b"", 415, "is empty"),
        ("big.png", PNG + bytes(20 * 1024 * 1024), 413, "20 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_the_model_cannot_take_is_refused_with_the_message_kept(
    ada, start_app, stand_in, name, data, status, why
):
    visitor = ada.on(start_app(GEMINI_API_KEY=None, OPENAI_BASE_URL=f"{stand_in.url}/v1"))

    response = visitor.send("my words", files=upload(name, data))

    assert response.status_code == status
    assert why in response.text
    assert "my words</textarea>" in response.text


def test_turns_share_a_file_and_its_scaled_copy_until_the_last_of_them_is_deleted(ada, stand_in, stored):
    first = ada.ask("look", files=upload("cat.png", PNG))
    second = ada.ask("and again", attachment=first.element.select_one("a.picture")["href"].rpartition("/")[2])

    ada.post(f"{first.url}/delete")
    assert sorted(file.suffix for file in stored()) == ["", ".scaled"]
    ada.post(f"{second.url}/delete")
    assert stored() == []


def test_a_file_removed_during_a_reply_is_gone_from_every_version(ada, stand_in):
    first = ada.ask("look", files=upload("cat.png", PNG))
    stand_in.will("I see", go_on := Event())
    first.press("Regenerate")
    ada.until(lambda page: page.turns[0].answer == "I see")
    ada.open(f"{ada.chat_url}/settings").form("Remove").submit()
    ada.open()
    go_on.set()

    ada.ask("next")
    assert stand_in.last.files == []
    ada.open().turns[0].press("Previous version")
    ada.ask("next")
    assert stand_in.last.files == []


def test_a_forgotten_turns_file_does_not_come_back_with_a_new_version(ada, stand_in):
    turn = ada.ask("look", files=upload("cat.png", PNG))
    ada.post(f"{turn.url}/forget")

    assert ada.post(f"{turn.url}/regenerate").status_code == 409
    ada.post(f"{turn.url}/edit", data={"question": "never mind"})
    ada.settled()

    assert (stand_in.last.messages, stand_in.last.files) == ([("user", "never mind")], [])


def test_a_file_on_another_branch_is_not_sent(ada, stand_in):
    first = ada.ask("a")
    ada.ask("look", files=upload("cat.png", PNG))

    first.press("Regenerate")
    ada.settled()
    ada.ask("b")

    assert stand_in.last.files == []


def with_other_tab_first(monkeypatch, act):
    """The next message has read its files when another tab acts."""
    owned = attachments.owned

    def read_and_wait(*arguments):
        monkeypatch.setattr(attachments, "owned", owned)
        files = owned(*arguments)
        together(act)
        return files

    monkeypatch.setattr(attachments, "owned", read_and_wait)


def unsent_file(visitor):
    response = visitor.post("/attachments", data={"file": upload("todo.txt", b"buy oat milk")})
    return Page(visitor, response).html.select_one("[name=attachment]")["value"]


@pytest.mark.both_databases
def test_a_file_that_two_tabs_send_at_once_goes_with_both_messages(app, ada, stored, monkeypatch):
    file_id, other_tab = unsent_file(ada), ada.on(app)
    with_other_tab_first(monkeypatch, lambda: other_tab.ask("first", attachment=file_id))

    ada.ask("second", attachment=file_id)

    assert ["todo.txt" in tab.open().turns[0].text for tab in (other_tab, ada)] == [True, True]
    assert len(stored()) == 1


def test_a_file_that_another_tab_removes_as_it_is_sent_is_missed_aloud(app, ada, monkeypatch):
    file_id, other_tab = unsent_file(ada), ada.on(app)
    with_other_tab_first(monkeypatch, lambda: other_tab.post(f"/attachments/{file_id}/delete"))

    refusal = Page(ada, ada.send("my list", attachment=file_id))

    assert "no longer here" in refusal.text
    assert refusal.html.select_one("textarea").text.strip() == "my list"


@pytest.mark.parametrize(
    ("name", "saved_as"),
    [("a\r\nb.txt", '"a b.txt"'), ("a\x01\x7fb.txt", '"a b.txt"'), ("图\n.txt", "%E5%9B%BE%20.txt")],
)
def test_a_file_downloads_whatever_name_an_import_gave_it(app, ada, name, saved_as):
    file_id = unsent_file(ada)
    change_all(app, Attachment, name=name)

    response = ada.get(f"/attachments/{file_id}")

    assert response.text == "buy oat milk"
    assert response.headers["Content-Disposition"].endswith(saved_as)
