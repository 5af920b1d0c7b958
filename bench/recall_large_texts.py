"""What indexing one user's long texts after a restart costs the server, and another user.

    python -m bench.recall_large_texts --files 20 --megabytes 2

The text is words drawn at random by their frequency in the language.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import click
import httpx2
import psutil
import wordfreq

from bench.recall_setup import PASSWORD, add_user, installation
from database import db, now, writing
from models import Attachment, Turn
from tests.servers import Server


@click.command()
@click.option("--files", default=0, help="How many text attachments.")
@click.option("--answers", default=0, help="How many long answers.")
@click.option("--megabytes", default=2, help="The size of each.")
@click.option("--language", type=click.Choice(["en", "zh"]), default="en")
def main(files, answers, megabytes, language):
    with installation(serving=False, embeddings=False) as (app, model):
        with app.app_context():
            store(files, answers, prose(megabytes * 1_000_000, language))
        environment = {
            "FORGETMENOT_DATA_DIR": app.config["SETTINGS"].data_dir,
            "FORGETMENOT_EMBEDDINGS": "false",
            "FORGETMENOT_TITLES": "false",
            "GEMINI_API_KEY": "stand-in",
            "GOOGLE_GEMINI_BASE_URL": model.url,
        }
        with Server(environment, "--workers", "1") as server:
            measure(server)


def prose(size, language):
    random.seed(1)
    frequencies = wordfreq.get_frequency_dict(language)
    chosen = random.choices(
        list(frequencies), cum_weights=list(accumulate(frequencies.values())), k=size // 4
    )
    space, stop = (" ", ". ") if language == "en" else ("", "。")
    text = stop.join(space.join(chosen[first : first + 12]) for first in range(0, len(chosen), 12))
    return text.encode()[:size].decode(errors="ignore")


def store(files, answers, text):
    add_user("light", [(now(), ["My boat is called Heron", "Noted."])])
    user = add_user("heavy", [(now(), ["Read this", "Done."])] * (files + answers))
    for number in range(files + answers):
        with writing():
            turn = db.session.get(Turn, number + 2)
            if number < files:
                file = Attachment(user_id=user.id, chat_id=turn.chat_id, turn_id=turn.id, name="long.txt")
                file.media_type, file.encoding, file.size = "text/plain", "utf-8", len(text.encode())
                db.session.add(file)
                db.session.flush()
                file.path.write_text(text, "utf-8")
            else:
                turn.answer = text
                turn.measure()


def measure(server):
    light, heavy = (httpx2.Client(base_url=server.url, trust_env=False, timeout=None) for _ in range(2))
    for name, client in (("light", light), ("heavy", heavy)):
        client.post("/login", data={"username": name, "password": PASSWORD})
    light.get("/search?q=heron").raise_for_status()
    worker = psutil.Process(server.worker_pids()[0])
    memory, cpu, waits = [worker.memory_info().rss], sum(worker.cpu_times()[:2]), []

    with ThreadPoolExecutor() as pool:
        indexing = pool.submit(heavy.get, "/search?q=done")
        while not indexing.done():
            waits.append(light.get("/search?q=heron").raise_for_status().elapsed.total_seconds())
            for _ in range(20):
                memory.append(worker.memory_info().rss)
                time.sleep(0.01)

    seconds = indexing.result().raise_for_status().elapsed.total_seconds()
    click.echo(f"indexed in {seconds:.1f} s, of CPU {sum(worker.cpu_times()[:2]) - cpu:.1f} s")
    click.echo(f"memory gained at most {(max(memory) - memory[0]) / 1e6:.0f} MB")
    click.echo(
        f"another user's search: median {sorted(waits)[len(waits) // 2]:.2f} s, most {max(waits):.2f} s"
    )


if __name__ == "__main__":
    main()
