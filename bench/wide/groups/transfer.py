"""Exports, imports and backups. An import's embedding is left to `bench.transfer`."""

import json
import sqlite3
from contextlib import closing

from bench.wide.stopwatch import LINEAR
from models import Import
from tests.transfer import exports
from tests.visitor import HTMX

WITHOUT_EMBEDDING = {"FORGETMENOT_EMBEDDINGS": "false"}


def run(visit):
    visit.read("/transfer", "/transfer")
    for format in "md", "json":
        visit.read(f"a long chat as {format}", f"{visit.chat.path}/export?format={format}", LINEAR, samples=1)
    visit.read("export 15,000 turns", "/export", LINEAR, samples=1)
    visit.command("export ada.zip --user ada", LINEAR, job="the command export")
    visit.command("backup backup.zip", LINEAR, job="backup")
    elsewhere = {"FORGETMENOT_DATA_DIR": "restored", "DATABASE_URL": visit.new_database() or ""}
    visit.command("restore backup.zip", LINEAR, job="restore", **elsewhere)

    writer = visit.writer
    file = _export(writer, 100 * visit.size)
    with visit.timing("import 1,000 chats", LINEAR):
        visit.post("/import", {"file": ("conversations.json", file)})
        visit.wait_for("/import")
    visit.read("how the import went", "/import", headers=HTMX)
    with visit.timing("undo it", LINEAR):
        visit.finish(visit.post(f"/import/{visit.ids(Import)[0]}/undo"))

    # Into the restored installation, where no server goes on to embed them.
    elsewhere |= WITHOUT_EMBEDDING
    (visit.server.folder / "conversations.json").write_bytes(file)
    visit.command("import conversations.json --user neighbour", LINEAR, job="the command import", **elsewhere)
    _write_table(visit.server.folder / "site.db", writer.turns(200 * visit.size))
    visit.command("import-table sqlite:///site.db", LINEAR, job="import-table, 2,000 rows", **elsewhere)


def _export(writer, count):
    chats = [
        exports.chatgpt(f"chat {n}", *(text for turn in writer.turns(2) for text in turn))
        for n in range(count)
    ]
    return json.dumps(chats).encode()


def _write_table(path, turns):
    with closing(sqlite3.connect(path)) as site, site:
        site.execute("CREATE TABLE cms_article (id INTEGER PRIMARY KEY, user_id, question, content)")
        site.executemany("INSERT INTO cms_article VALUES (NULL, 'neighbour', ?, ?)", turns)
