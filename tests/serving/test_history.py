import re

import pytest

from tests.servers import eventually

pytestmark = pytest.mark.both_databases


def ask_and_check(visitor, stand_in, number):
    assert visitor.ask(f"n{number}").answer == f"Answer to: n{number}"
    window = [
        message
        for earlier in range(max(1, number - 10), number)
        for message in [("user", f"n{earlier}"), ("model", f"Answer to: n{earlier}")]
    ]
    (role, first), *rest = stand_in.last.messages
    older, _, question = first.rpartition("</earlier_in_this_chat>\n\n")
    assert [(role, question), *rest] == [*window, ("user", f"n{number}")]
    assert re.findall(r"User: n(\d+)", older) == [str(earlier) for earlier in range(1, number - 10)]


def worker_behind(visitor, server):
    request_id = visitor.get("/healthz").headers["X-Request-ID"]
    return int(re.search(rf"\[(\d+)\] {request_id}", server.output)[1])


def test_the_newest_ten_pairs_survive_a_refresh_a_kill_and_a_change_of_device(serve, sign_in, stand_in):
    server = serve()
    ada = sign_in(server)
    for number in range(1, 15):
        ask_and_check(ada, stand_in, number)

    assert ada.open("/").url == ada.chat_url
    ask_and_check(ada, stand_in, 15)

    server.kill()
    server.start()
    ask_and_check(ada.on(server), stand_in, 16)

    phone = sign_in(server)
    phone.chat_url = phone.open("/").url
    ask_and_check(phone, stand_in, 17)


def test_two_workers_taking_turns_send_the_same_ten_pairs(serve, sign_in, stand_in):
    # A connection that is kept alive stays with its worker.
    server = serve("--workers", "2", GUNICORN_CMD_ARGS="--keep-alive 300")
    first = sign_in(server)
    first.ask("n1")
    home = worker_behind(first, server)
    second = eventually(lambda: worker_behind(other := first.on(server), server) != home and other)

    for number in range(2, 17):
        ask_and_check([first, second][number % 2], stand_in, number)

    assert {worker_behind(first, server), worker_behind(second, server)} == set(server.worker_pids())
