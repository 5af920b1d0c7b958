"""Every page, partial and command, on an input and on one ten times the size. See docs/performance.md.

python -m bench.wide [sqlite] [mariadb]
"""

import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import timedelta
from statistics import median

import click
from bs4 import BeautifulSoup
from PIL import Image
from sqlalchemy import insert

from bench.compare import histories
from bench.histories import Author
from bench.model import Model
from bench.ours import Ours
from config import ATTACHMENT_BYTES
from database import db, now, writing
from models import Note, Usage, User
from tests.pictures import saved
from tests.servers import ROOT, MariaDB
from tests.visitor import HTMX, PASSWORD

SAMPLES = 7
#: How many times longer ten times the input may take: when the job is the same, and when it grows too.
FLAT, LINEAR = 2, 15
NOISE_MS = 5
COLD_PAGE_BYTES = 60_000
PAGES = "/ /new /chats /archive /bin /search /search?q=budget /settings /account /usage /transfer /admin"
COMMANDS = ("--help", "check", "user list", "user invite", "user reset ada", "user promote ada")


class Visit:
    """One installation, and the times taken on it. `size` is 1 or 10."""

    def __init__(self, server, model, size):
        self.server, self.model, self.size = server, model, size
        self.author = Author(size)
        #: By job: milliseconds, and the growth that it is allowed.
        self.times = {}
        chats = [self.author.turns(1) for _ in range(500 * size)]
        chats += [[("Show me", self._long_answer())] for _ in range(3)]
        chats += [self.author.turns(1000 * size)]
        [self.ada] = server.add_people({"ada": chats}, admin=True)
        server.add_people(histories("bo", 1, 50 * size))
        with server.installation():
            _add_usage_and_notes(size)
        self.chat = self.ada.chats[-1]
        self.middle = f"{self.chat.path}/turns/{self.chat.last - 500 * size}"
        self.get("/search?q=budget")
        server.settle()

    def _long_answer(self):
        answer = ""
        while len(answer.encode()) < 10_000 * self.size:
            answer += f"{self.author.code()}\n\n{self.author.maths()}\n\n{self.author.answer()}\n\n"
        return answer

    def get(self, path, **options):
        return self.ada.client.get(path, follow_redirects=True, **options).raise_for_status()

    def post(self, path, files=None, **form):
        response = self.ada.client.post(path, data=form, files=files, headers=HTMX)
        assert not response.is_error, f"{path}: {response.status_code}"
        return response

    def time(self, job, growth, work, inputs=range(SAMPLES)):
        def once(each):
            began = time.perf_counter()
            work(each)
            return 1000 * (time.perf_counter() - began)

        self.times[job] = median(map(once, inputs)), growth

    def read(self, job, path, growth=FLAT, **options):
        self.time(job, growth, lambda _: self.get(path, **options))

    def send(self, path, **form):
        question, _ = self.model.question()
        assert 'data-status="done"' in self.post(f"{path}/turns", message=question, **form).text

    def newest_turn(self):
        shown = re.findall(r'id="turn-(\d+)"', self.get(self.chat.path).text)
        return f"{self.chat.path}/turns/{shown[-1]}"

    def catch_up(self, path):
        self.get(f"{path}/updates", headers=HTMX)

    def run(self, command, typed=None):
        arguments = [sys.executable, ROOT / "launcher.py", *command.split()]
        place = {"env": self.server.environment, "cwd": self.server.folder}
        subprocess.run(arguments, **place, input=typed, text=True, check=True, capture_output=True)


def _add_usage_and_notes(size):
    names = [f"colleague{number}" for number in range(50 * size)]
    with writing():
        db.session.execute(insert(User), [{"name": n, "folded_name": n, "password_hash": ""} for n in names])
        days = [now().date() - timedelta(days) for days in range(120)]
        spent = [{"user_id": user, "day": day} for user in range(1, len(names)) for day in days]
        db.session.connection().execute(insert(Usage).values(model="gemini-flash-latest", messages=9), spent)
        notes = [{"text": Author(number).question()} for number in range(5 * size)]
        db.session.connection().execute(insert(Note).values(user_id=1), notes)


def pages(visit):
    for path in PAGES.split():
        # The admin's chart adds up everybody's days.
        visit.read(path, path, LINEAR if path == "/admin" else FLAT)
    visit.read("/memory", "/memory", LINEAR)
    visit.read("/admin/users/2", "/admin/users/2")
    visit.read("/healthz", "/healthz")
    visit.read("the list's last page", f"/chats?after={visit.ada.chats[50].id}", headers=HTMX)


def reading(visit):
    path, middle = visit.chat.path, visit.middle
    visit.read("open a long chat", path)
    visit.read("jump to its middle", f"{path}?turn={middle.rpartition('/')[2]}")
    visit.read("its settings", f"{path}/settings")
    visit.read("its header and the list", f"{path}/frame", headers=HTMX)
    visit.read("catch up with it", f"{path}/updates", headers=HTMX)
    for part in "/older", "/newer", "", "/edit", "/source":
        visit.read(f"a turn in its middle: {part or 'details'}", middle + part, headers=HTMX)
    answers = [chat.path for chat in visit.ada.chats[-4:-1]]
    visit.time("a long answer, first view", LINEAR, visit.get, answers)
    visit.time("a long answer, again", LINEAR, visit.get, answers)


def changing(visit):
    path, middle, post = visit.chat.path, visit.middle, visit.post
    visit.time("send and answer", FLAT, lambda _: visit.send(path))
    before = visit.server.settle()
    visit.time("rename", FLAT, lambda n: post(f"{path}/settings", title=f"Plan {n}"))
    last = visit.newest_turn()
    visit.time("regenerate", FLAT, lambda n: (post(f"{last}/regenerate", key=n), visit.catch_up(path)))
    visit.times["those two: all CPU, with indexing"] = 1000 * (visit.server.settle() - before), FLAT
    visit.time("save settings", FLAT, lambda n: post("/settings", instructions=f"Be brief {n}"))
    visit.time("add a note", FLAT, lambda n: post("/memory/notes", text=f"I have {n} cats"))
    visit.time("forget", LINEAR, lambda _: post(f"{middle}/forget"))
    visit.time("unforget", FLAT, lambda _: post(f"{middle}/unforget"))
    post(f"{middle}/edit", question="What if we began again?", key="edit")
    visit.catch_up(path)
    versions = [middle, visit.newest_turn()] * 3
    visit.time("switch branches in the middle", LINEAR, lambda turn: post(f"{turn}/show"), versions)
    visit.read("open the other branch", f"{path}?turn={middle.rpartition('/')[2]}", LINEAR)
    post(f"{middle}/show")
    visit.server.settle()


def attaching(visit):
    # Noise does not compress, so the file has three bytes for each pixel.
    rows = ATTACHMENT_BYTES * visit.size // 10 // 6100
    picture = saved(Image.frombytes("RGB", (2000, rows), random.randbytes(6000 * rows)), "PNG")
    text = "\n".join(answer for _, answer in visit.author.turns(200 * visit.size)).encode()
    for kind, data in ("picture", picture), ("text file", text):
        ids = []

        def upload(_, kind=kind, data=data, ids=ids):
            chip = BeautifulSoup(visit.post("/attachments", {"file": (kind, data)}).text, "html.parser")
            ids.append(chip.input["value"])

        visit.time(f"upload a {kind}", LINEAR, upload, range(3))
        visit.read(f"download a {kind}", f"/attachments/{ids[0]}", LINEAR)
        sends = [(visit.ada.chats.pop(0), id) for id in ids]
        visit.time(f"send a {kind}", LINEAR, lambda to: visit.send(to[0].path, attachment=to[1]), sends)


def deleting(visit):
    path, post = visit.chat.path, visit.post
    turns = [f"{path}/turns/{visit.chat.last - back}" for back in range(100, 100 + SAMPLES)]
    visit.time("delete a turn", FLAT, lambda turn: post(f"{turn}/delete"), turns)
    visit.time("bin and restore", FLAT, lambda _: (post(f"{path}/delete"), post(f"{path}/restore")))
    post(f"{path}/delete")
    visit.time("erase a long chat", LINEAR, post, [f"{path}/erase"])


def commands(visit):
    for command in COMMANDS:
        visit.time(command, FLAT, visit.run, [command] * 2)
    visit.time(
        "user add", FLAT, lambda name: visit.run(f"user add {name} --password-stdin", PASSWORD), ["cy"]
    )
    visit.time("user delete", LINEAR, visit.run, ["user delete bo0 --yes"])


def cold_page(visit):
    """The requests and bytes, as sent, of a first visit to a chat of 20 turns or more."""
    page = visit.get(visit.chat.path)
    linked = BeautifulSoup(page.text, "html.parser").select("link[href], script[src], img[src]")
    responses = [page, *map(visit.get, {tag.get("href") or tag["src"] for tag in linked})]
    return len(responses), sum(response.num_bytes_downloaded for response in responses)


def measure(model, database, size):
    with Ours(model, database=database, messages_per_minute=0) as server:
        server.fetch_embedder()
        visit = Visit(server, model, size)
        weight = cold_page(visit)
        for jobs in pages, reading, commands, changing, deleting, attaching:
            jobs(visit)
        return visit.times, weight


@click.command()
@click.argument("databases", nargs=-1, type=click.Choice(["sqlite", "mariadb"]))
def main(databases):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        model = stack.enter_context(Model())
        for name in databases or ("sqlite", "mariadb"):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            mariadb = stack.enter_context(MariaDB(folder)) if name == "mariadb" else None
            (small, _), (large, weight) = (
                measure(model, mariadb and mariadb.new_database(), n) for n in (1, 10)
            )
            click.echo(f"{name:<40}{'small':>11}{'ten times':>12}")
            for job, (few, growth) in small.items():
                many = large[job][0]
                flag = "  GROWS TOO FAST" if many > growth * few + NOISE_MS else ""
                click.echo(f"  {job:<38}{few:8.1f} ms{many:9.1f} ms{many / few:7.1f}×{flag}")
    click.echo(f"Cold page: {weight[0]} requests, {weight[1]:,} bytes. The limit is {COLD_PAGE_BYTES:,}.")


if __name__ == "__main__":
    main()
