"""Among 200 projects, one of 200 files and 300 chats."""

from bench.wide.stopwatch import LINEAR
from bench.wide.visit import FEW, new_chat
from models import Attachment


def run(visit):
    writer = visit.writer
    visit.read("/projects", "/projects", LINEAR)
    page = visit.submit("make one", "/projects", name="Thesis").headers["Location"]
    project = page.rpartition("/")[2]
    files = [("files", _file(writer, number)) for number in range(20 * visit.size)]
    with visit.timing("add 200 files of 30 kB, a tenth PDFs", LINEAR):
        visit.post(f"{page}/files", files)
    chats = visit.add_chats([writer.turns(2) for _ in range(30 * visit.size)], project)
    visit.read("its page", page, LINEAR)
    visit.read("a new chat in it", f"/new?project={project}")
    with visit.timing("the first message in it", LINEAR):
        visit.send(chat := new_chat(), writer.sentence(), new=1, project=project)
    for file in visit.ids(Attachment, Attachment.project_id == project)[:FEW]:
        with visit.timing("a later message", LINEAR):
            turn = visit.send(chat, writer.sentence())
        visit.read("the files that it used", f"{turn}/given", LINEAR, samples=1)
        visit.submit("remove a file", f"{page}/files/{file}/delete")
        visit.submit("change the instructions", page, instructions=writer.sentence())
    _move(visit, project, chats)
    visit.submit("make it separate", page, LINEAR, separate="1", separate_was="")
    for each in visit.short_chats[-FEW:]:
        visit.submit("move a chat in, once separate", "/chats/move", LINEAR, chat=each.id, project=project)
    visit.read("ask before deleting it", f"{page}/delete")
    with visit.timing("delete it, keeping its chats", LINEAR):
        visit.finish(visit.post(f"{page}/delete", chats="keep"))
    page = visit.post("/projects", name="Old thesis").headers["Location"]
    visit.post("/chats/move", chat=[chat.id for chat in chats], project=page.rpartition("/")[2])
    with visit.timing("delete one with its chats", LINEAR):
        visit.finish(visit.post(f"{page}/delete", chats="bin"))


def _file(writer, number):
    return (f"{number}.txt", writer.lines(450).encode()) if number % 10 else (f"{number}.pdf", writer.pdf(9))


def _move(visit, project, chats):
    ticked = [chat.id for chat in chats[:50]]
    visit.read("choose a chat's project", f"{chats[0].path}/move", LINEAR)
    visit.read("choose for many", "/chats/move", LINEAR, params={"chat": ticked})
    for destination in "", project:
        visit.submit("move one chat", "/chats/move", chat=ticked[0], project=destination)
        visit.submit("move 50 chats", "/chats/move", LINEAR, chat=ticked, project=destination)
