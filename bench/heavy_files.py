"""One user sends a follow-up in ten chats at once, each holding three 20 MB PDFs. What does another notice?

python -m bench.heavy_files [--chats 10]
"""

import contextlib
import io
import os
import secrets
import sqlite3
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import click
import psutil
import pypdfium2

import accounts
from commands import installation
from tests.remote import Remote, to_the_end, until
from tests.servers import Server
from tests.stand_in import StandIn
from tests.visitor import PASSWORD

MEGABYTE = 1024 * 1024
PDF_BYTES = 20 * MEGABYTE - 4096
BOUNDS = {"first word, s": 0.5, "pause in checkpoints, s": 1, "memory gained, MB": 400}


@click.command()
@click.option("--chats", type=click.IntRange(1), default=10)
def main(chats):
    """Exit with 1 if the other user's worst figures are beyond their bounds."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(contextlib.chdir(folder))
        stand_in = stack.enter_context(StandIn())
        stand_in.longest_body = MEGABYTE
        server = stack.enter_context(Server(install(folder, stand_in)))
        ada, bo, large = Remote(server, "ada"), Remote(server, "bo"), pdf_of(PDF_BYTES)
        heavy_tabs = [chat_with(ada.on(server), [large] * 3) for _ in range(chats)]
        light_tab = chat_with(bo.on(server), [pdf_of(1000)])
        stand_in.will(*["word ", 0.05] * 20_000)
        bo.send("Never stop")
        bo.until(lambda page: page.turns[-1].answer)

        worst = measure(server, folder / "forgetmenot.db", heavy_tabs, light_tab)

    for name, bound in BOUNDS.items():
        print(f"{worst[name]:8.2f}  {name} (bound {bound})")
    sys.exit(any(worst[name] >= bound for name, bound in BOUNDS.items()))


def install(folder, stand_in):
    variables = {
        "FORGETMENOT_DATA_DIR": str(folder),
        "FORGETMENOT_EMBEDDINGS": "false",
        "FORGETMENOT_TITLES": "false",
        "FORGETMENOT_MESSAGES_PER_MINUTE": "0",
        "GEMINI_API_KEY": "for-the-stand-in",
        "GOOGLE_GEMINI_BASE_URL": stand_in.url,
        "DATABASE_URL": "",
    }
    os.environ.update(variables)
    with installation():
        for name in ("ada", "bo"):
            accounts.add_user(name, PASSWORD)
    return variables


def pdf_of(size):
    writer, written = pypdfium2.PdfDocument.new(), io.BytesIO()
    writer.new_page(595, 842)
    writer.new_attachment("noise").set_data(os.urandom(size))
    writer.save(written)
    return written.getvalue()


def chat_with(visitor, pdfs):
    tab = visitor.tab()
    form = {"message": "Read these", "key": secrets.token_hex(12), "new": 1}
    files = [("files", (f"{number}.pdf", pdf)) for number, pdf in enumerate(pdfs)]
    assert visitor.post(f"{tab.chat_url}/turns", data=form, files=files).status_code == 303
    assert visitor.settled(120).turns[0].status == "done"
    return tab


def measure(server, database, heavy_tabs, light_tab):
    def memory():
        processes = [root := psutil.Process(server.process.pid), *root.children(recursive=True)]
        return sum(process.memory_info().rss for process in processes) / MEGABYTE

    def is_loaded():
        return not all(follow_up.done() for follow_up in follow_ups)

    before, began = memory(), time.monotonic()
    sizes, checkpoints = [before], {}
    with ThreadPoolExecutor(len(heavy_tabs) + 1) as pool, contextlib.closing(sqlite3.connect(database)) as db:
        follow_ups = [pool.submit(to_the_end, tab.send("And then?")) for tab in heavy_tabs]
        waits = pool.submit(first_words, light_tab, is_loaded)
        while is_loaded():
            sizes.append(memory())
            [saved] = db.execute("SELECT length(answer) FROM turns WHERE question = 'Never stop'").fetchone()
            checkpoints.setdefault(saved, time.monotonic())
            time.sleep(0.02)
        ended = time.monotonic()

    # The stand-in answers "Answer to: N bytes".
    sent = [int(follow_up.result().words[2]) for follow_up in follow_ups]
    assert min(sent) > 4 * PDF_BYTES, "Some files were not sent"
    print(f"{sum(sent) // MEGABYTE} MB sent in {ended - began:.1f} s, beside {len(waits.result())} messages")
    return {
        "first word, s": max(waits.result()),
        "pause in checkpoints, s": max(b - a for a, b in pairwise([began, *checkpoints.values(), ended])),
        "memory gained, MB": max(sizes) - before,
    }


def first_words(tab, is_loaded):
    waits = []
    while is_loaded():
        word, began = secrets.token_hex(4), time.monotonic()
        until(stream := tab.send(word), word)
        waits.append(time.monotonic() - began)
        list(stream)
    return waits


if __name__ == "__main__":
    main()
