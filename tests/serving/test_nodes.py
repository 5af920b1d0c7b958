from threading import Event

import pytest

from tests.remote import to_the_end, until
from tests.servers import Nginx


@pytest.mark.both_databases
def test_a_reply_can_be_followed_and_stopped_from_another_worker(serve, sign_in, stand_in, go_on):
    here, there = serve(), serve()
    ada = sign_in(here)
    stand_in.will("one ", "two ", go_on, "three ", "four ", Event())
    sender = ada.tab().send("count")
    until(sender, "two")
    sender.close()

    refreshed = ada.on(there).tab()
    follower = refreshed.catch_up()
    assert until(follower, "two").words == ["one", "two"]
    go_on.set()
    assert until(follower, "four").words == ["one", "two", "three", "four"]

    ada.on(there).open().turns[0].press("Stop")

    assert stand_in.last.hung_up.wait(10)
    stopped = to_the_end(follower)
    assert (stopped.status, stopped.words) == ("stopped", ["one", "two", "three", "four"])


@pytest.mark.parametrize("database_url", ["mariadb"], indirect=True)
def test_two_nodes_behind_nginx_share_a_chat_and_either_can_go(serve, sign_in, stand_in, tmp_path):
    shared = {
        "SECRET_KEY": "one key",
        "FORGETMENOT_PROXIES": 1,
        "FORGETMENOT_ATTACHMENTS_DIR": tmp_path / "files",
    }
    nodes = [serve(FORGETMENOT_DATA_DIR=tmp_path / name, **shared) for name in ("a", "b")]
    with Nginx(tmp_path / "nginx", *nodes, site=True) as nginx:
        ada = sign_in(nginx)
        tab = ada.tab()
        for number in range(4):
            assert to_the_end(tab.send(f"n{number}")).status == "done"
        assert all("outcome=done" in node.output for node in nodes)

        nodes[0].kill()

        assert ada.ask("n4").status == "done"
        assert [text for role, text in stand_in.last.messages if role == "user"] == [
            "n0",
            "n1",
            "n2",
            "n3",
            "n4",
        ]
