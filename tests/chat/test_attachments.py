"""Files sent with a question."""

import io
from pathlib import Path
from threading import Event

import pytest

from tests.stand_in import Fail

PNG = b"\x89PNG\r\n\x1a\n" + bytes(64)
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
        assert "look" not in stand_in.last.text.replace(stand_in.last.system, "")
    assert "3 files are given to the model" in ada.open().text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[("姓名,年龄\n张三,30", encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "gbk")],
        ("├── src\n│   └── a.py", "utf-8"),
        ("GIFT,price\ncafé,£3", "utf-8"),
    ],
)
def test_a_text_file_reads_the_same_however_it_was_saved(ada, stand_in, text, encoding):
    ada.ask("读一下", files=upload("备忘.txt", text.replace("\n", "\r\n").encode(encoding)))

    assert f"'备忘.txt']\n{text}\n" in stand_in.last.text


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
    turn.press("Drop it")
    ada.open().turns[-1].press("Retry")

    assert ada.settled().turns[-1].answer == "Fine"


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
        ("a.zip", b"PK\x03\x04" + bytes(range(256)) * 4, 415, "not an image"),
        ("prices.csv", "café,£3".encode("cp1252"), 415, "UTF-8"),
        ("empty.txt", b"", 415, "is empty"),
        ("big.png", PNG + bytes(20 * 1024 * 1024), 413, "20 MB"),
        ("a.pdf", PDF, 415, "cannot read a.pdf"),
        ("long.txt", b"word " * 100_000, 413, "too large for"),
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


def test_versions_share_a_file_until_the_last_of_them_is_deleted(ada, stand_in, stored):
    first = ada.ask("look", files=upload("cat.png", PNG))
    ada.post(f"{first.url}/edit", data={"question": "look again"})
    second = ada.settled().turns[0]
    assert stand_in.last.files == [("image/png", PNG)]

    ada.post(f"{first.url}/delete")
    assert len(stored()) == 1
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
