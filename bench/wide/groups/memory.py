"""The Memory page with 5,000 statements, and asking a chat to remember."""

from bench.wide.stopwatch import LINEAR
from bench.wide.visit import FEW, SAMPLES, new_chat
from models import Note


def run(visit):
    # It counts every topic, and a search reads every statement.
    visit.read("/memory", "/memory", LINEAR)
    visit.read("search it", "/memory?q=budget", LINEAR)
    visit.read("a topic's second page", "/memory?topic=work&page=2", LINEAR)
    boxes = visit.html("/memory").select("[name^=statement-]")
    form = {box["name"]: box.get("value", box.text) for box in boxes}
    for number, field in enumerate(list(form)[:SAMPLES]):
        statement = field.split("-")[1]
        visit.submit("pin a statement", "/memory/notes", **form, pin=statement)
        visit.submit("correct one", "/memory/notes", **form | {field: f"I have {number} bicycles."})
        del form[field]
        visit.submit("remove one from under its answer", f"/memory/statements/{statement}", removed="1")
        visit.submit("add a note", "/memory/notes", text=f"I have {number} cats")
    for number, note in enumerate(visit.ids(Note)[:FEW]):
        # Every later answer is compared with it.
        visit.submit("delete a note", "/memory/notes", LINEAR, delete=note)
        visit.submit("save a turn as a note", f"{visit.chat.path}/turns/{visit.middle_id + number}/remember")
        with visit.timing("“Remember that…”"):
            turn = visit.send(new_chat(), f"Remember that my locker is number {number + 700}", new=1)
        visit.submit("undo that", f"{turn}/request/undo", LINEAR)
        for question in "What do you know about me?", "Where were we?":
            with visit.timing(f"“{question}”"):
                visit.send(new_chat(), question, new=1)
