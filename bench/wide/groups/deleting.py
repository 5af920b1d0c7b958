"""The bin, and deleting turns, chats and accounts."""

from bench.wide.stopwatch import LINEAR
from bench.wide.visit import FEW
from models import User
from tests.visitor import PASSWORD


def run(visit):
    writer = visit.writer
    [long] = visit.add_chats([writer.turns(1000 * visit.size)])
    for back in range(100, 100 + FEW):
        visit.submit("delete a turn", f"{long.path}/turns/{long.last - back}/delete")
    visit.submit("put a long chat in the bin", f"{long.path}/delete", LINEAR)
    visit.submit("restore it", f"{long.path}/restore")
    visit.post(f"{long.path}/delete")
    with visit.timing("erase it", LINEAR):
        visit.finish(visit.post(f"{long.path}/erase"))

    # Every later answer is searched for repeats of them, and the undo gives those back.
    oldest = [chat.id for chat in visit.short_chats[:50]]
    visit.submit("put the 50 oldest chats in the bin", "/chats/delete", LINEAR, chat=oldest)
    visit.submit("undo that", "/bin/undo", LINEAR, at=visit.html("/chats").select_one("[name=at]")["value"])
    visit.post("/chats/delete", chat=[chat.id for chat in visit.add_chats(_chats(visit, writer))])
    up_to = visit.html("/bin").select_one("[name=up_to]")["value"]
    visit.read("a full bin", "/bin")
    with visit.timing("empty a bin of 500 chats", LINEAR):
        visit.finish(visit.post("/bin/empty", up_to=up_to))

    leaver = visit.newcomer("leaver", _chats(visit, writer))
    with visit.timing("delete one's account of 500 chats", LINEAR):
        leaver.finish(leaver.post("/account/delete", password=PASSWORD))
    visit.server.add_people({name: _chats(visit, writer) for name in ("bo", "di")})
    page = f"/admin/users/{visit.ids(User, User.name == 'bo')[0]}"
    with visit.timing("the same, by an admin", LINEAR):
        visit.finish(visit.post(f"{page}/delete", username="bo"))
    visit.command("user delete di --yes", LINEAR)


def _chats(visit, writer):
    return [writer.turns(4) for _ in range(50 * visit.size)]
