"""A link to a chat of 10,000 turns, from its owner's side and from a reader's."""

import re

from bench.wide.stopwatch import LINEAR
from bench.wide.visit import FEW, new_chat, new_key, soup
from tests.visitor import HTMX, PASSWORD


def run(visit):
    share, reader = f"{visit.chat.path}/share", visit.newcomer("reader")
    # A link keeps a digest of every answer, so that it shows nothing that its owner did not see.
    preview = soup(visit.read("preview a long chat", share, LINEAR, samples=FEW))
    form = {name: preview.select_one(f"[name={name}]")["value"] for name in ("through", "seen")}
    visit.read("scroll the preview", share, params=form | {"after": visit.middle_id}, headers=HTMX)
    page = visit.submit("share it", share, LINEAR, **form).headers["Location"]
    link = _link_in(visit.read("the link's page", page))
    reader.read("open the link", link)
    reader.read("scroll to its middle", f"{link}?after={500 * visit.size}", headers=HTMX)
    reader.submit("continue from a copy", f"{link}/copy", LINEAR, key=new_key())
    visit.submit("end the link", f"{page}/delete", LINEAR)

    for chat in visit.short_chats[: 10 * visit.size]:
        visit.submit("share a short chat", f"{chat.path}/share")
    visit.read("/shares", "/shares", LINEAR)
    file = {"files": ("minutes.txt", visit.writer.answer().encode())}
    visit.send(chat := new_chat(), new=1, files=file)
    shared = visit.client.post(f"{chat}/share", data={"files": "1"}, follow_redirects=True)
    reader.read("a link's file", f"{_link_in(shared)}/files/1/0")
    # Otherwise the server would be embedding the reader's copy throughout the later groups.
    visit.finish(reader.post("/account/delete", password=PASSWORD))


def _link_in(page):
    return re.search(r"/s/[0-9a-f]{40}", page.text)[0]
