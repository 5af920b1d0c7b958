"""How much of each question's evidence reaches the model, and how quiet recall is otherwise.

    python -m bench.recall_quality FOLDER

docs/recall.md describes the folder's files and the method.
"""

import json
import tomllib
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from statistics import mean

import click

import recall
from bench.recall_setup import add_user, ask, installation, signed_in
from config import BYTES_PER_TOKEN
from database import now
from recall.words import RUN

CASES = tomllib.loads(Path(__file__).with_name("recall_cases.toml").read_text("utf-8"))
#: No weight was fitted to these, and no choice made by them.
HELD_OUT = {"locomo-2", "locomo-5", "lifebench-yinhao"}


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--keywords-only", is_flag=True, help="Turn the embedding model off.")
def main(folder, keywords_only):
    figures = defaultdict(list)
    with installation(embeddings=not keywords_only) as (app, model):
        for file in sorted(folder.glob("*.json")):
            click.echo(f"Measuring {file.name}", err=True)
            for name, value in measure_file(app, model, file):
                figures[f"{file.stem.partition('-')[0]}: {name}"].append(value)
    for name, values in sorted(figures.items()):
        click.echo(f"{name:<62}{mean(values):7.1%} of {len(values)}")


def measure_file(app, model, file):
    data = json.loads(file.read_text("utf-8"))
    chats = [(datetime.fromisoformat(chat["time"]), chat["messages"]) for chat in data["chats"]]
    client = user_with(app, file.stem, chats)
    part = "held out" if file.stem in HELD_OUT else "tuned on"
    for question in data["questions"]:
        recalled = squeezed(ask(client, model, question["question"]))
        pieces = [[chats[chat][1][message] for chat, message in piece] for piece in question["evidence"]]
        share = mean(any(squeezed(text) in recalled for text in piece) for piece in pieces)
        yield "evidence found", share
        yield f"evidence found, {part}", share

    budget = app.config["SETTINGS"].recall_tokens * BYTES_PER_TOKEN
    language = "zh" if RUN.search(data["questions"][0]["question"]) else "en"
    for place, question in enumerate(CASES["unrelated"][language]):
        used = len(ask(client, model, question).encode()) / budget
        yield "budget used by unrelated questions", used
        if part == "held out" and place % 2:
            yield "budget used by unrelated questions, held out", used
    for message in CASES["small_talk"]:
        yield "budget used by small talk", len(ask(client, model, message).encode()) / budget

    if part == "held out":
        yield from measure_planted(app, model, f"{file.stem}-planted", chats)


def measure_planted(app, model, name, chats):
    """Hide the cases' chats in a history that was not written for them, and ask for each."""
    planted = [(now() - timedelta(case.get("days_ago", 400)), said_in(case)) for case in CASES["planted"]]
    client = user_with(app, name, chats[:150] + planted)
    for case in CASES["planted"]:
        yield f"planted facts found, {case['kind']}", case["wanted"] in ask(client, model, *case["asked"])


def said_in(case):
    question, answer = case["said"]
    paragraphs = [CASES["padding"].format(step) for step in range(case.get("padded", 0))]
    paragraphs.insert(len(paragraphs) // 2, answer)
    return [question, "\n\n".join(paragraphs)]


def user_with(app, name, chats):
    with app.app_context():
        user = add_user(name, chats)
        if app.config["SETTINGS"].embeddings and not recall.embed_all(user, lambda _done, _total: None):
            raise click.ClickException("The embedding model is not available. Try --keywords-only.")
    return signed_in(app, name)


def squeezed(text):
    return "".join(text.split())


if __name__ == "__main__":
    main()
