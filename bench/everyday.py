"""How many everyday messages get what they need from the user's past.

    python -m bench.everyday FOLDER

The cases are set among the real turns that all of the folder's PrefEval files share. They were written
with no sight of the code that ranks, and nothing may be tuned on them, so misses are counted and not shown.
"""

import json
import tomllib
from collections import Counter
from datetime import timedelta
from itertools import chain, groupby
from pathlib import Path

import click

from bench.recall_quality import chat_ids, squeezed, user_with
from bench.recall_setup import ask, ask_in, installation, without_timeouts
from database import now

CASES = tomllib.loads(Path(__file__).with_name("everyday_cases.toml").read_text("utf-8"))["case"]
TURNS_PER_CHAT = 4
#: The real chats are spread over a year, and leave the last three weeks to the cases.
OLDEST_DAYS, NEWEST_DAYS = 385, 21


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--keywords-only", is_flag=True, help="Turn the embedding model off.")
def main(folder, keywords_only):
    real, met, asked = real_turns(folder), Counter(), Counter()
    with without_timeouts(), installation(embeddings=not keywords_only) as (app, model):
        for person, cases in groupby(sorted(CASES, key=lambda case: case["person"]), lambda c: c["person"]):
            for case, request in requests_for(app, model, person, list(cases), real):
                got = all(squeezed(text) in squeezed(request.text) for text in case["needs"])
                for name in ("all", f"language {person[:2]}", f"kind {case['kind']}"):
                    met[name] += got
                    asked[name] += 1
    for name in sorted(asked):
        click.echo(f"{name:<24}{met[name]:4} of {asked[name]}")


def real_turns(folder):
    files = [json.loads(file.read_text("utf-8"))["chats"] for file in sorted(folder.glob("prefeval-*.json"))]
    turns = [
        [pair for chat in chats for pair in zip(chat["messages"][::2], chat["messages"][1::2], strict=False)]
        for chats in files
    ]
    shared = set(turns[0]).intersection(*turns)
    return [turn for turn in turns[0] if turn in shared]


def requests_for(app, model, person, cases, real):
    starts = range(0, len(real), TURNS_PER_CHAT)
    days = (OLDEST_DAYS - (OLDEST_DAYS - NEWEST_DAYS) * start / len(real) for start in starts)
    chats = [
        (ago, [*chain(*real[start : start + TURNS_PER_CHAT])], None)
        for ago, start in zip(days, starts, strict=True)
    ]
    for number, case in enumerate(cases):
        for place, chat in enumerate(case["chats"]):
            is_long = place == 0 and "turns_between" in case
            messages = chat["messages"] + ["OK."] * (len(chat["messages"]) % 2)
            between = real[7 * number :][: case["turns_between"]] if is_long else []
            chats.append((chat["days_ago"], [*messages, *chain(*between)], number if is_long else None))
    chats.sort(key=lambda chat: -chat[0])
    client = user_with(
        app, person, [(now() - timedelta(ago, hours=1), messages) for ago, messages, _ in chats]
    )
    long_chats = dict(zip((number for *_, number in chats), chat_ids(app, person), strict=True))
    # Asking in a long chat makes it the latest, so those cases come last.
    for number, case in sorted(enumerate(cases), key=lambda each: each[0] in long_chats):
        if number in long_chats:
            yield case, ask_in(client, model, long_chats[number], case["asked"])
        else:
            yield case, ask(client, model, case["asked"])


if __name__ == "__main__":
    main()
