"""Time and memory of recall, search and a whole request, with a very long history and a short one.

    python -m bench.recall_scale FOLDER

The history is the folder's messages, shuffled and repeated. Embedding so many would take an hour, so
the stored vectors are random; each query is still embedded by the real model.
"""

import json
import random
import time
from datetime import timedelta
from pathlib import Path

import click
import numpy as np
import psutil
from sqlalchemy import bindparam, func, insert, select, update

import recall
from about_you import finding
from about_you.cache import RankingCache
from about_you.extension import current_about_you
from bench.recall_setup import add_user, installation
from chat import memory_requests
from database import db, now, rows_changed, writing
from local import EMBEDDING_MODEL, EMBEDDING_WIDTH
from memory import current_memory
from models import STATEMENT_IS_KEPT, Change, Chat, Statement, Status, Turn, User
from privacy import SHARED_MEMORY
from providers import catalogue
from recall import indexed_turns, tokenising, vectors
from recall.extension import current_recall
from recall.index_cache import IndexCache
from recall.passages import checksum, passages_of
from recall.recall_query import RecallQuery
from recall.recap_requests import RecapRequest
from recall.tables import Embedding, EmbeddingCursor
from replies import prompt, queue

TURNS_PER_CHAT, LONG_CHAT_TURNS = 20, 200
SAMPLES = 200


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--files", default="*.json", help="Which of the folder's files to use.")
@click.option("--turns", default=100_000)
def main(folder, files, turns):
    random.seed(1)
    data = [json.loads(file.read_text("utf-8")) for file in sorted(folder.glob(files))]
    messages = [message for each in data for chat in each["chats"] for message in chat["messages"]]
    questions = [question["question"] for each in data for question in each["questions"]]
    # Background work runs only where a measurement asks for it.
    with installation(serving=False) as (app, _model), app.app_context():
        list(app.extensions["local"].wait_for_embedder())
        app.extensions["local"].embed(["Load the model."], urgent=True, timeout=60)
        for size in (60, turns):
            click.echo(f"{size:,} turns")
            measure(user_with(size, messages), messages, questions)


def measure(user, messages, questions):
    def ask(message):
        query, recap = RecallQuery.of(message, "", None, user.today), RecapRequest.of(message, user.today)
        reach = {"scope": SHARED_MEMORY, "window": (), "files": (), "held": {}, "provider": "gemini"}
        if query:
            recall.start_embedding(user, query)
            recall.finder_for(user, query, **reach).quotes(2000, recap)

    process = psutil.Process()
    before = process.memory_info().rss
    report("first recall, cold", [timed(ask)(questions[0])])

    report("recall", map(timed(ask), random.choices(questions, k=SAMPLES)))
    search = timed(lambda text: recall.search(user, text))
    report("search", (search(typed(message)) for message in random.choices(messages, k=SAMPLES)))
    by_meaning = timed(lambda text: recall.search_by_meaning(user, text))
    report(
        "search by meaning", (by_meaning(typed(message)) for message in random.choices(messages, k=SAMPLES))
    )
    report("where were we?", map(timed(ask), ["Where were we?"] * SAMPLES))
    report("a period's chats", map(timed(ask), ["What did we discuss in the past 3 years?"] * SAMPLES))
    after_news = []
    for question in random.choices(questions, k=SAMPLES):
        add_chat(user, 1, messages, now())
        after_news.append(timed(ask)(question))
    report("recall after a new turn", after_news)
    report("the whole request", whole_requests(user, messages, questions, after_a_pause=True))
    report("the same, with no pause", whole_requests(user, messages, questions, after_a_pause=False))
    statements = db.session.scalar(
        select(func.count()).where(Statement.user_id == user.id, STATEMENT_IS_KEPT)
    )
    click.echo(f"  {'statements kept':<26}{statements:,}")
    click.echo(f"  {'memory gained':<26}{(process.memory_info().rss - before) / 1e6:.0f} MB")
    report("saving the index", [timed(recall.save_index)(user)])
    report("loading it, and About you", [timed(load_afresh)(user)])


def load_afresh(user):
    """What the first message after a restart waits for."""
    with IndexCache().open(user.id):
        RankingCache().ranking_for(user, SHARED_MEMORY)


def whole_requests(user, messages, questions, *, after_a_pause):
    """Each question goes at the end of a chat that is longer than the window, after the one before it.

    In a pause of two seconds, a server's background jobs take in the last answer. Otherwise the request must.
    """
    add_chat(user, LONG_CHAT_TURNS, messages, now())
    chat = db.session.scalar(
        select(Chat).filter_by(user_id=user.id).order_by(Chat.created_at.desc()).limit(1)
    )
    build = timed(lambda turn: prompt.build(turn, catalogue().find(None)))
    for question in random.choices(questions, k=SAMPLES):
        if after_a_pause:
            current_recall().indexes.refresh()
            current_about_you().rankings.refresh()
        changes = memory_requests.changes_for(chat, question, chat.last_turn_id)
        with writing():
            turn = Turn(
                chat=Chat.lock(chat.id),
                parent_id=chat.last_turn_id,
                question=question,
                status=Status.STREAMING,
            )
            db.session.add(turn)
            db.session.flush()
            memory_requests.apply(turn, changes)
            chat.last_turn_id = turn.id
        db.session.refresh(user)
        yield build(turn)
        with writing():
            turn.answer = random.choice(messages)
            queue.end(chat, turn, Status.DONE)
        current_memory().append(turn, ())


def typed(message):
    """One or two words of a message, the last perhaps unfinished."""
    found = tokenising.WORD.findall(message) + [run[:3] for run in tokenising.RUN.findall(message)]
    return " ".join(random.choices(found or ["a"], k=random.randint(1, 2)))[: random.randint(1, 20)]


def timed(work):
    """Makes `work` return its seconds by the clock, and of this process's CPU."""

    def run(argument):
        began = np.array([time.perf_counter(), time.process_time()])
        work(argument)
        return [time.perf_counter(), time.process_time()] - began

    return run


def report(name, timings):
    (median, cpu_median), (slow, cpu_slow) = 1000 * np.percentile(list(timings), [50, 95], axis=0)
    click.echo(f"  {name:<26}p50/p95 {median:.1f}/{slow:.1f} ms, of CPU {cpu_median:.1f}/{cpu_slow:.1f} ms")


def user_with(turns, messages):
    user = add_user(f"user{turns}", [])
    chats = turns // TURNS_PER_CHAT
    with writing():
        for number in range(chats):
            add_chat(user, TURNS_PER_CHAT, messages, now() - timedelta(1000 * (1 - number / chats)))
        key = {"user_id": user.id, "model": EMBEDDING_MODEL, "batch": 1}
        for batch in indexed_turns.turns(user.id):
            db.session.connection().execute(insert(Embedding).values(key), list(map(random_embedding, batch)))
        db.session.add(EmbeddingCursor(**key, change=chats + 1, turn_id=0))
        rows_changed(update(User).filter_by(id=user.id).values(statements_unread_below=2**31 - 1))
    while finding.read_older_turns(user.id):
        pass
    with writing():
        ids = db.session.scalars(select(Statement.id).filter_by(user_id=user.id))
        if rows := [{"one": each, "vector": random.randbytes(EMBEDDING_WIDTH)} for each in ids]:
            db.session.connection().execute(
                update(Statement).filter_by(id=bindparam("one")).values(embedded=True), rows
            )
    return user


def add_chat(user, turns, messages, said_at):
    def message():
        return f"{random.choice(messages)} {random.randrange(100_000)}"  # Repeated text would be quoted once.

    with writing():
        chat = {"id": Chat.new_id(), "user_id": user.id, "title": message()[:40], "created_at": said_at}
        db.session.connection().execute(insert(Chat), chat)
        shared = {"chat_id": chat["id"], "status": Status.DONE, "created_at": said_at}
        rows = [shared | {"question": message(), "answer": message()} for _ in range(turns)]
        db.session.connection().execute(insert(Turn), rows)
        ids = db.session.scalars(select(Turn.id).filter_by(chat_id=chat["id"]).order_by(Turn.id)).all()
        rows_changed(update(Turn).where(Turn.id.in_(ids[1:])).values(parent_id=Turn.id - 1))
        rows_changed(update(Chat).filter_by(id=chat["id"]).values(last_turn_id=ids[-1]))
        Change.log(user.id, [(chat["id"], None)])


def random_embedding(entry):
    records = [
        (checksum(passage.text), np.frombuffer(random.randbytes(EMBEDDING_WIDTH), np.int8))
        for passage in passages_of(entry)
        if passage.embedded
    ]
    return {"turn_id": entry.turn_id, "vectors": np.array(records, vectors.RECORD).tobytes()}


if __name__ == "__main__":
    main()
