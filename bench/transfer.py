"""Times import, export, backup and restore on made-up exports, and replies that stream meanwhile.

    python -m bench.transfer [--megabytes 100 400] [--mariadb] [--streams]

Embedding is off: `bench.indexing` times that. Times and peak memory are those of the whole command, its
start included.
"""

import argparse
import http.client
import json
import os
import random
import re
import secrets
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from itertools import chain, count, pairwise
from pathlib import Path
from urllib.parse import urlencode

from tests.servers import HOST, OUR_SETTINGS, ROOT, MariaDB, Server
from tests.stand_in import StandIn
from tests.transfer.exports import START, chatgpt
from tests.visitor import PASSWORD

WORD_SECONDS = 0.05
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def prose(dice):
    """Gives texts of about so many words, a fifth of them Chinese."""
    words = ["".join(dice.choices("etaoinshrdlu", k=dice.randint(2, 8))) for _ in range(4000)]
    words += ["".join(chr(dice.randrange(0x4E00, 0x6000)) for _ in range(2)) for _ in range(1000)]
    return lambda length: " ".join(dice.choices(words, k=dice.randint(length // 2, length * 3 // 2)))


def chatgpt_records(dice):
    text = prose(dice)
    for number in count():
        texts = [text(length) for _ in range(dice.randint(1, 19)) for length in (25, 200)]
        record = chatgpt(f"Chat {number}", *texts)
        for node in record["mapping"].values():
            if node["message"]:
                metadata = {"model_slug": "gpt-4o", "citations": [], "request_id": secrets.token_hex(8)}
                node["message"] |= {
                    "status": "finished_successfully",
                    "recipient": "all",
                    "metadata": metadata,
                }
        yield record


def takeout_records(dice):
    text = prose(dice)
    for number in count():
        items = "".join(f"<li><b>{text(2)}</b> {text(20)}</li>" for _ in range(5))
        yield {
            "header": "Gemini Apps",
            "title": f"Prompted {text(25)}",
            "time": datetime.fromtimestamp(START - 600 * number, UTC).isoformat(),
            "details": [{"url": f"https://gemini.google.com/app/{number // 3:016x}"}],
            "safeHtmlItem": [{"html": f"<p>{text(90)}</p><ul>{items}</ul>"}],
        }


def write_export(path, records, megabytes):
    with path.open("w") as file:
        for separator, record in zip(chain("[", iter(lambda: ",", None)), records, strict=False):
            file.write(separator + json.dumps(record))
            if file.tell() >= megabytes * 10**6:
                break
        file.write("]")
    return path


class Installation:
    def __init__(self, folder, mariadb):
        self.settings = {
            "FORGETMENOT_DATA_DIR": tempfile.mkdtemp(dir=folder),
            "FORGETMENOT_EMBEDDINGS": "false",
            "FORGETMENOT_TITLES": "false",
            "FORGETMENOT_MESSAGES_PER_MINUTE": "0",
            "DATABASE_URL": mariadb.new_database() if mariadb else "",
        }

    def run(self, *arguments, label=None, stdin=""):
        """Run a command and, given a `label`, print what it cost. Returns its CPU time and its children's."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(OUR_SETTINGS)}
        began = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, ROOT / "launcher.py", *arguments],
            cwd=self.settings["FORGETMENOT_DATA_DIR"],
            env=inherited | self.settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            process.stdin.write(stdin)
            process.stdin.close()
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        assert status == 0, output
        cpu, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024
        if label:
            turns = sum(map(int, re.findall(r"Turns[^:\n]*: (\d+)", output)))
            rate = f", {turns:,} turns, {turns / seconds:,.0f} a second" if turns else ""
            print(f"{label}: {seconds:.1f} s ({cpu:.1f} s of CPU), {megabytes} MB{rate}", flush=True)
        return cpu

    def add_users(self, *names):
        for name in names:
            self.run("user", "add", name, "--password-stdin", stdin=PASSWORD)
        return self


class Browser:
    def __init__(self, server, name):
        self.port, self.cookie = server.port, ""
        list(self.lines("POST", "/login", urlencode({"username": name, "password": PASSWORD}), FORM))

    def lines(self, method, url, body=None, headers=()):
        with closing(http.client.HTTPConnection(HOST, self.port, blocksize=2**18)) as connection:
            connection.request(method, url, body, {"Cookie": self.cookie, **dict(headers)})
            response = connection.getresponse()
            assert response.status < 400, response.status
            for cookie in response.headers.get_all("Set-Cookie", []):
                if cookie.startswith("forgetmenot="):
                    self.cookie = cookie.partition(";")[0]
            yield from response

    def ask(self):
        """Seconds until the first word of a reply, and the longest pause after it."""
        form = urlencode({"message": "Count", "new": "1"})
        began, times = time.perf_counter(), []
        for line in self.lines(
            "POST", f"/c/{secrets.token_hex(12)}/turns", form, FORM | {"HX-Request": "true"}
        ):
            if b"tick" in line:
                times.append(time.perf_counter())
        return times[0] - began, max(later - earlier for earlier, later in pairwise(times))

    def bring(self, path):
        head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="export.json"\r\n\r\n'
        tail = b"\r\n--edge--\r\n"
        headers = {
            "Content-Type": "multipart/form-data; boundary=edge",
            "Content-Length": len(head) + path.stat().st_size + len(tail),
        }
        with path.open("rb") as file:
            list(
                self.lines(
                    "POST", "/import", chain([head], iter(lambda: file.read(2**18), b""), [tail]), headers
                )
            )
        while b"Last import" not in (page := b"".join(self.lines("GET", "/transfer"))):
            time.sleep(1)
        assert b"notice error" not in page

    def export(self):
        for _ in self.lines("GET", "/export"):
            pass


def stream_meanwhile(installation, export):
    with StandIn() as stand_in:
        stand_in.default = lambda _: ["tick ", WORD_SECONDS] * 20
        gemini = {"GEMINI_API_KEY": "AQ.key-for-the-stand-in", "GOOGLE_GEMINI_BASE_URL": stand_in.url}
        with Server(installation.settings | gemini) as server:
            ada, bo = Browser(server, "ada"), Browser(server, "bo")
            bo.ask()
            for label, work in [
                ("idle", lambda: time.sleep(10)),
                ("during an upload and its import", lambda: ada.bring(export)),
                ("during an export", ada.export),
            ]:
                (thread := threading.Thread(target=work)).start()
                replies = []
                while thread.is_alive():
                    replies.append(bo.ask())
                firsts, pauses = ([1000 * seconds for seconds in each] for each in zip(*replies, strict=True))
                print(
                    f"{len(replies)} replies {label}: first word in {statistics.median(firsts):.0f} ms "
                    f"(worst {max(firsts):.0f}), longest pause {max(pauses):.0f} ms",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 400])
    parser.add_argument("--mariadb", action="store_true", help="use a private MariaDB in place of SQLite")
    parser.add_argument("--streams", action="store_true", help="time only the replies that stream meanwhile")
    options = parser.parse_args()

    for megabytes in options.megabytes:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            mariadb = stack.enter_context(MariaDB(folder / "mariadb")) if options.mariadb else None
            export = write_export(folder / "export.json", chatgpt_records(random.Random(1)), megabytes)
            home = Installation(folder, mariadb).add_users("ada", "bo")
            if options.streams:
                stream_meanwhile(home, export)
                continue
            home.run("import", export, "--user", "ada", label=f"Import {megabytes} MB of ChatGPT")
            home.run("import", export, "--user", "ada", label="The same again")
            home.run("export", folder / "ada.zip", "--user", "ada", label="Export")
            home.run("backup", folder / "all.zip", label="Backup")
            Installation(folder, mariadb).run("restore", folder / "all.zip", label="Restore")
            write_export(export, takeout_records(random.Random(1)), megabytes)
            home.run("import", export, "--user", "bo", label=f"Import {megabytes} MB of Takeout")


if __name__ == "__main__":
    main()
