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
from sqlalchemy import func, select

import recall
from about_you.extension import current_about_you
from accounts import users
from bench.recall_setup import add_user, ask, ask_in, installation, quotes_in, signed_in, without_timeouts
from database import db, now
from models import Chat, Turn
from recall.tokenising import RUN

CASES = tomllib.loads(Path(__file__).with_name("recall_cases.toml").read_text("utf-8"))
#: No weight was fitted to these, and no choice made by them.
HELD_OUT = {"locomo-2", "locomo-5", "lifebench-yinhao", "prefeval-4", "prefeval-5"}
HELD_OUT |= {f"beam-{number}" for number in (11, 13, 15, 17, 19)}
PLANTED_IN = {"locomo-2", "locomo-5", "lifebench-yinhao"}
PARTS = ("evidence", "quiet", "planted")


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--keywords-only", is_flag=True, help="Turn the embedding model off.")
@click.option("--files", default="*", help="Which files, as in 'beam-*'.")
@click.option("--part", "parts", multiple=True, default=PARTS, type=click.Choice(PARTS))
@click.option("--data-dir", type=Path, help="Keep the loaded and embedded histories here for the next run.")
def main(folder, keywords_only, files, parts, data_dir):
    figures = defaultdict(list)
    with without_timeouts(), installation(embeddings=not keywords_only, data_dir=data_dir) as (app, model):
        for file in sorted(folder.glob(f"{files}.json")):
            click.echo(f"Measuring {file.name}", err=True)
            for name, value in measure_file(app, model, file, parts):
                figures[f"{file.stem.partition('-')[0]}: {name}"].append(value)
    for name, values in sorted(figures.items()):
        figure = f"{mean(values):7.0f}" if "bytes" in name else f"{mean(values):7.1%}"
        click.echo(f"{name:<66}{figure} of {len(values)}")


def measure_file(app, model, file, parts):
    data = json.loads(file.read_text("utf-8"))
    chats = [(datetime.fromisoformat(chat["time"]), chat["messages"]) for chat in data["chats"]]
    client = user_with(app, file.stem, chats)
    part = "held out" if file.stem in HELD_OUT else "tuned on"
    for question in data["questions"] if "evidence" in parts else ():
        if "in_chat" in question:
            chat_id = chat_ids(app, file.stem)[question["in_chat"]]
            request = ask_in(client, model, chat_id, question["question"])
        else:
            request = ask(client, model, question["question"])
        sent = squeezed(request.text)
        share = mean(any(text_at(chats, *place) in sent for place in piece) for piece in question["evidence"])
        yield "evidence found", share
        yield f"evidence found, {part}", share
        if file.stem.startswith(("beam", "prefeval")):
            yield f"evidence found, by kind: {question['kind']}", share

    if "quiet" in parts:
        language = "zh" if RUN.search(data["questions"][0]["question"]) else "en"
        for question in CASES["unrelated"][language]:
            size = len(quotes_in(ask(client, model, question)).encode())
            yield "bytes quoted for unrelated questions", size
            yield f"bytes quoted for unrelated questions, {part}", size
        for message in CASES["small_talk"]:
            yield "bytes quoted for small talk", len(quotes_in(ask(client, model, message)).encode())

    if "planted" in parts and file.stem in PLANTED_IN:
        yield from measure_planted(app, model, f"{file.stem}-planted", chats)


def text_at(chats, chat, message, start=None, end=None):
    return squeezed(chats[chat][1][message][start:end])


def measure_planted(app, model, name, chats):
    """Hide the cases' chats in a history that was not written for them, and ask for each."""
    planted = [(now() - timedelta(case.get("days_ago", 400)), said_in(case)) for case in CASES["planted"]]
    client = user_with(app, name, chats[:150] + planted)
    for case in CASES["planted"]:
        yield (
            f"planted facts found, {case['kind']}",
            case["wanted"] in ask(client, model, *case["asked"]).text,
        )


def said_in(case):
    question, answer = case["said"]
    paragraphs = [CASES["padding"].format(step) for step in range(case.get("padded", 0))]
    paragraphs.insert(len(paragraphs) // 2, answer)
    return [question, "\n\n".join(paragraphs)]


def user_with(app, name, chats):
    with app.app_context():
        user = users.named(name) or add_user(name, chats)
        if app.config["SETTINGS"].embeddings and not recall.embed_all(user, lambda _done, _total: None):
            raise click.ClickException("The embedding model is not available. Try --keywords-only.")
        current_about_you().catch_up(wait=True)
    return signed_in(app, name)


def chat_ids(app, name):
    """In the order in which they were loaded."""
    with app.app_context():
        owned = select(Chat.id).join(Turn).where(Chat.user_id == users.named(name).id)
        return db.session.scalars(owned.group_by(Chat.id).order_by(func.min(Turn.id))).all()


def squeezed(text):
    return "".join(text.split())


if __name__ == "__main__":
    main()
