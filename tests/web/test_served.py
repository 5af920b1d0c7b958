"""Reading pages under gunicorn, where a fetch shares its thread with every other request."""

from itertools import repeat

from tests.remote import Remote
from tests.servers import eventually
from tests.stand_in import Call


def test_a_server_that_never_stops_talking_leaves_the_worker_free(serve, add_user, stand_in, website):
    endless = website.serve("/", lambda: repeat(b"HTTP/1.1 100 Continue\r\n\r\n" * 10_000), status=100)
    page = website.serve("/page", "<title>Rates</title><p>7.12", "text/html")
    ada = Remote(serve(FORGETMENOT_WEB_ALLOW=website.host), add_user("ada"))
    stand_in.will(Call("read_page", {"url": endless}), Call("read_page", {"url": page}))

    ada.send(f"{endless} {page}", web="1")
    eventually(lambda: "/" in website.targets)
    turn = ada.until(lambda shown: shown.html.select(".sources"), 60).turns[-1]

    assert "Rates" in turn.text
    ada.post(f"{turn.url}/stop")
    assert ada.settled().turns[-1].status in {"stopped", "done"}
