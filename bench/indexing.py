"""Times an import until it is fully indexed, by the command and by the page, with the real embedding model.

    python -m bench.indexing [--turns 50000] [--by command|page] [--mariadb] [FILE...]

The turns are made up, or else repeat those of the files, which are as for `bench.recall_quality`.
"""

import argparse
import json
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path

import psutil
from sqlalchemy import create_engine, func, select

from bench.histories import Author
from bench.transfer import Browser, Installation
from config import load_settings
from local import LocalModels
from models import Import, Statement
from recall.tables import Embedding
from tests.servers import MariaDB, Server, eventually
from tests.transfer.exports import chatgpt

TURNS_PER_CHAT = 10


def write_history(path, size, files):
    """A ChatGPT export of so many turns.

    The model is asked only once for a text that a batch holds twice, so each round ends its sentences anew.
    """
    chats = [chat["messages"] for file in files for chat in json.loads(file.read_bytes())["chats"]]
    said = dict.fromkeys(turn for texts in chats for turn in zip(texts[::2], texts[1::2], strict=False))
    rounds = [
        [re.sub(r"\.(?=\s|$)", stop, text) for text in turn] for stop in (".", "!", "..") for turn in said
    ]
    turns = list(islice(cycle(rounds), size)) if files else Author(1).turns(size)
    records = [
        chatgpt(f"Chat {first}", *chain(*turns[first : first + TURNS_PER_CHAT]))
        for first in range(0, size, TURNS_PER_CHAT)
    ]
    path.write_text(json.dumps(records))
    return path


def time_indexing(installation, export, size, by):
    """From the start of an import until every turn and statement has its vectors, and search has them."""
    installation.settings["FORGETMENOT_EMBEDDINGS"] = "true"
    settings = load_settings(
        _env_file=None,
        data_dir=installation.settings["FORGETMENOT_DATA_DIR"],
        DATABASE_URL=installation.settings["DATABASE_URL"] or None,
    )
    with closing(LocalModels(settings)) as local_models:
        list(local_models.wait_for_embedder())
    stages = {
        "keywords and About you": select(func.count() > 0).where(Import.heartbeat.is_(None)),
        "statements' vectors": select(func.count() == 0).where(~Statement.embedded),
        "turns' vectors": select(func.count(Embedding.user_id) == size),
    }
    with ExitStack() as stack:
        pool, engine = stack.enter_context(ThreadPoolExecutor()), create_engine(settings.database)
        database = stack.enter_context(engine.execution_options(isolation_level="AUTOCOMMIT").connect())
        if by == "page":
            server = stack.enter_context(Server(installation.settings))
            ada, idle = Browser(server, "ada"), cpu_seconds(server)
            search(ada)
        began, reached = time.perf_counter(), []
        if by == "page":
            ada.bring(export)
        else:
            command = pool.submit(installation.run, "import", export, "--user", "ada")
        for stage, is_reached in stages.items():
            eventually(partial(database.scalar, is_reached), seconds=size, pause=0.25)
            if by == "page":
                search(ada)
            reached.append(f"{stage} at {time.perf_counter() - began:.1f} s")
        cpu = cpu_seconds(server) - idle if by == "page" else command.result()
        seconds = time.perf_counter() - began
    print(
        f"{size:,} turns by the {by}: {', '.join(reached)}. All in {seconds:.1f} s: "
        f"{size / seconds:.0f} turns a second, {1000 * cpu / size:.1f} ms of CPU each",
        flush=True,
    )


def cpu_seconds(server):
    """With that of its children, living or not."""
    master = psutil.Process(server.process.pid)
    return sum(sum(process.cpu_times()[:4]) for process in [master, *master.children(recursive=True)])


def search(browser):
    """It returns once the worker's index is up to date."""
    list(browser.lines("GET", "/search?q=plan"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--turns", type=int, default=50_000)
    parser.add_argument("--by", action="append", choices=["command", "page"])
    parser.add_argument("--mariadb", action="store_true", help="use a private MariaDB in place of SQLite")
    options = parser.parse_args()

    for by in options.by or ["command", "page"]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            mariadb = stack.enter_context(MariaDB(folder / "mariadb")) if options.mariadb else None
            export = write_history(folder / "export.json", options.turns, options.files)
            time_indexing(Installation(folder, mariadb).add_users("ada"), export, options.turns, by)


if __name__ == "__main__":
    main()
