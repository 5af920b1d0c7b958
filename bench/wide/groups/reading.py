"""Moving about in a chat of 10,000 turns, and opening answers of 100 kB."""

from bench.wide.stopwatch import LINEAR
from bench.wide.visit import FEW, new_chat
from tests.stand_in import Thought
from tests.visitor import HTMX


def run(visit):
    path = visit.chat.path
    visit.read("open a long chat", path)
    visit.read("jump to its middle", f"{path}?turn={visit.middle_id}")
    visit.read("its settings", f"{path}/settings")
    visit.read("its header and the list", f"{path}/frame", headers=HTMX)
    visit.read("its menu, with the projects", f"{path}/menu", LINEAR, headers=HTMX)
    visit.read("catch up with it", f"{path}/updates", headers=HTMX)
    for part in "/older", "/newer", "", "/edit", "/source":
        visit.read(f"a turn in its middle: {part or 'menu'}", visit.middle + part, headers=HTMX)
    turn = visit.send(path)
    visit.read("the memory that an answer used", f"{turn}/given", headers=HTMX)
    visit.read("a turn as a page", turn)

    for chat in visit.add_chats([[("Show me", _long_answer(visit))] for _ in range(FEW)]):
        visit.read("a long answer, first view", chat.path, LINEAR, samples=1)
        visit.read("a long answer, again", chat.path, LINEAR, samples=1)
    visit.model.will(Thought(_long_answer(visit)), "That is why.")
    visit.read("long thoughts", f"{visit.send(new_chat(), new=1)}/thoughts", LINEAR, headers=HTMX)


def _long_answer(visit):
    return "".join(visit.writer.markdown(10_000 * visit.size))
