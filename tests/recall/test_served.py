"""Under gunicorn the index is built on native threads, away from the app's context."""

import httpx2

from tests.visitor import HTMX, PASSWORD


def test_a_served_worker_recalls_and_searches(serve, add_user, stand_in):
    add_user("ada")
    with httpx2.Client(base_url=serve().url, trust_env=False, timeout=60) as client:
        client.post("/login", data={"username": "ada", "password": PASSWORD})

        def ask(chat, message, **files):
            form = {"message": message, "new": "1"}
            client.post(f"/c/{chat * 24}/turns", data=form, files=files, headers=HTMX)

        ask("a", "Here is my lease", files=("lease.txt", b"The deposit is 1,840 euros."))
        ask("b", "How much is my deposit?")

        assert 'Document "lease.txt": The deposit is 1,840 euros.' in stand_in.last.text
        assert "<mark>lease</mark>" in client.get("/search?q=lease").text
