from datetime import timedelta

import pytest

from database import db, now, writing
from models import Usage
from tests.accounts.steps import admin_page, id_of
from tests.stand_in import Fail


def table(page, name):
    rows = page.html.select(f"#{name} :is(tbody, tfoot) tr")
    return {row.th.text.strip(): [cell.text for cell in row.select("td")] for row in rows}


def record(visitor, days_ago, model, *amounts):
    spent = dict(zip(("messages", "failures", "tokens_in", "tokens_out"), amounts, strict=True))
    row = Usage(user_id=id_of(visitor), day=now().date() - timedelta(days_ago), model=model, **spent)
    with visitor.app.app_context(), writing():
        db.session.add(row)


def test_replies_and_failures_are_counted_and_outlive_their_chat(bo, stand_in):
    assert "No messages" in bo.open("/usage").text
    bo.ask("Hello")
    stand_in.will(Fail("bad_key"))
    bo.ask("Hello again")
    bo.post(f"{bo.chat_url}/delete")
    bo.post(f"{bo.chat_url}/erase")

    messages, failures, tokens_in, tokens_out = table(bo.open("/usage"), "by-model")["Total"]

    assert (messages, failures) == ("2", "1")
    assert int(tokens_in) > int(tokens_out) > 0


@pytest.mark.both_databases
def test_users_see_their_own_sums_and_admins_everybodys(ada, bo):
    record(ada, 0, "pro", 1, 0, 10, 5)
    record(bo, 0, "flash", 4, 1, 3_000_000_000, 50)
    record(bo, 29, "flash", 2, 0, 20, 7)
    record(bo, 30, "old", 9, 9, 9, 9)
    bos = ["6", "1", "3,000,000,020", "57"]

    own, everybodys = bo.open("/usage"), ada.open("/admin")

    assert table(own, "by-model") == table(admin_page(ada, bo), "by-model") == {"flash": bos, "Total": bos}
    assert table(everybodys, "by-user")["bo"][:4] == bos
    assert table(everybodys, "by-model")["Total"] == ["7", "1", "3,000,000,030", "62"]
    assert [cells[0] for cells in table(everybodys, "by-day").values()] == ["5", "2"]
    earlier = bo.open("/usage" + own.html.find("a", string="Earlier")["href"])
    assert list(table(earlier, "by-model")) == ["old", "Total"]


def test_the_chart_draws_each_day_to_scale(bo):
    record(bo, 0, "flash", 8, 2, 0, 0)
    record(bo, 29, "flash", 4, 0, 0, 0)

    page = bo.open("/usage")

    bars = [(int(float(bar["x"])), float(bar["height"])) for bar in page.html.select(".chart.failures rect")]
    assert bars == [(0, 50), (0, 0), (29, 100), (29, 25)]
    assert page.html.select("[style], style") == []


def test_admins_see_counts_but_nobodys_words(ada, bo):
    bo.ask("My boat is Heron")
    bo.post("/memory/notes", data={"text": "Heron is moored at Tromsø"})

    for page in (ada.open("/admin"), admin_page(ada, bo)):
        assert table(page, "by-model")["Total"][0] == "1"
        assert "Heron" not in page.response.text
