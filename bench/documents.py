"""What a 500-page PDF and a sheet of 100,000 rows cost, and how long another user waits meanwhile.

python -m bench.documents
"""

import contextlib
import random
import secrets
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from wordfreq import top_n_list

from bench.heavy_files import MEGABYTE, first_words, install
from documents import converting, texts
from tests import office
from tests.office import cell
from tests.remote import Remote
from tests.servers import Server
from tests.stand_in import StandIn


def main():
    files = {"book.pdf": book(500), "orders.xlsx": orders(100_000)}
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(contextlib.chdir(folder))
        stand_in = stack.enter_context(StandIn())
        server = stack.enter_context(Server(install(folder, stand_in)))
        ada, bo = Remote(server, "ada"), Remote(server, "bo")
        bo.ask("Hello")
        for name, data in files.items():
            (folder / name).write_bytes(data)
            print(f"{name}, {len(data) / MEGABYTE:.1f} MB: {cost_of_reading(folder / name)}")
            tab = ada.on(server)
            tab.new_chat()
            steps = {
                "attach and ask": (attach, tab, name, data),
                "follow up, and index": (tab.ask, "And customer 99999?"),
                "search": (tab.get, "/search?q=99999"),
            }
            for label, (step, *arguments) in steps.items():
                print(f"  {label}: {cost_in_server(server, step, arguments)}")
            with ThreadPoolExecutor(1) as pool:
                again = pool.submit(attach_and_follow_up, ada.on(server), name, data)
                waits = first_words(bo.tab(), lambda again=again: not again.done())
                again.result()
            print(f"  another user's first word meanwhile: at worst {max(waits):.2f} s of {len(waits)}")


def book(pages):
    words, chance = top_n_list("en", 8000), random.Random(1)
    lines = (" ".join(chance.choices(words, k=11)) for _ in range(50 * pages))
    return office.pdf(*("\n".join(next(lines) for _ in range(50)) for _ in range(pages)))


def orders(rows):
    def row(number):
        amounts = (cell(number * 7.5 + column, office.FORMATS[3]) for column in range(8))
        return [cell(f"Customer {number}"), cell(40_000 + number % 9000, "yyyy-mm-dd"), *amounts]

    return office.xlsx(Orders=map(row, range(rows)))


def cost_of_reading(path):
    command = [sys.executable, "-P", converting.LIMITED, *map(str, texts.LIMITS), texts.PROGRAM, path]
    # Linux would count this process's memory as its child's, but not as its grandchild's.
    report = "import resource, subprocess, sys; text = subprocess.check_output(sys.argv[1:]);"
    report += "print(len(text), *resource.getrusage(resource.RUSAGE_CHILDREN)[:3])"
    size, user, system, peak = map(
        float, subprocess.check_output([sys.executable, "-c", report, *command]).split()
    )
    return f"{size / MEGABYTE:.1f} MB of text in {user + system:.1f} s of CPU and {peak / 1024:.0f} MB"


def cost_in_server(server, step, arguments):
    workers = psutil.Process(server.process.pid).children()

    def spent():
        return sum(sum(worker.cpu_times()[:2]) for worker in workers)

    before = spent()
    step(*arguments)
    memory = sum(worker.memory_info().rss for worker in workers) / MEGABYTE
    return f"{spent() - before:.2f} s of the worker's CPU, which then holds {memory:.0f} MB"


def attach(tab, name, data):
    form = {"message": "What about customer 70000?", "key": secrets.token_hex(12), "new": 1}
    assert tab.post(f"{tab.chat_url}/turns", data=form, files={"files": (name, data)}).status_code == 303
    assert tab.settled(120).turns[0].status == "done"


def attach_and_follow_up(tab, name, data):
    tab.new_chat()
    attach(tab, name, data)
    tab.ask("And customer 99999?")


if __name__ == "__main__":
    main()
