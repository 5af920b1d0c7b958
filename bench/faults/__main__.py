import contextlib
import itertools
import os
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import httpx2
from sqlalchemy import select
from sqlalchemy.orm import undefer

import accounts
from bench.faults import audit, bystander, errand
from bench.faults.clients import Person
from bench.faults.loads import LOADS
from bench.faults.model import Model
from bench.faults.site import Site
from chat.asking import ENDED_EARLY
from commands import installation
from database import db
from models import UNFINISHED, Chat, Status, Turn
from replies.steps import steps_of
from tests.remote import Remote
from tests.servers import ROOT, eventually
from tests.stand_in import StandIn
from tests.visitor import HTMX, PASSWORD

ACCOUNTS = ("ada", "bo", "chen")
TABS_PER_ACCOUNT = 8
RECOVERY_SECONDS = 40
#: A run may take this long, and a second more for each message.
LEAST_PATIENCE_SECONDS = 1200
MOST_PASSES = 3


@click.command()
@click.option("--messages", type=click.IntRange(1), default=2000, help="At least so many, on each set-up.")
@click.option("--seed", default=1)
@click.option("--database", "databases", type=click.Choice(["sqlite", "mariadb"]), multiple=True)
@click.option("--without-checkpoints", is_flag=True, help="Break the app, to see this run fail.")
@click.option("--without-steps", is_flag=True, help="Break Continue and Retry, to see this run fail.")
@click.option(
    "--load",
    "loads",
    type=click.Choice([*LOADS, "all"]),
    multiple=True,
    help="Instead, check that one user's heavy load stalls nobody else. It needs an idle machine.",
)
@click.option(
    "--checkout",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT,
    help="The version to put the loads on.",
)
def main(messages, seed, databases, without_checkpoints, without_steps, loads, checkout):
    """Send messages through nginx while things break, and check that nothing promised is lost."""
    if loads:
        held = [bystander.measure(name, checkout) for name in (LOADS if "all" in loads else loads)]
        sys.exit(not all(held))
    worker = "WithoutCheckpoints" if without_checkpoints else "WithoutSteps" if without_steps else "Worker"
    variables = {"GUNICORN_CMD_ARGS": f"--worker-class bench.faults.workers.{worker}"}
    kept = [run(database, messages, seed, variables) for database in databases or ("sqlite", "mariadb")]
    sys.exit(not all(kept))


def run(database, messages, seed, variables):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # The audit opens the installation in this process, where no `.env` must steer it elsewhere.
        stack.enter_context(contextlib.chdir(folder))
        stand_in = stack.enter_context(StandIn())
        stand_in.default = Model(seed)
        model = {"GEMINI_API_KEY": "for-the-stand-in", "GOOGLE_GEMINI_BASE_URL": stand_in.url}
        (log := folder / "errands").touch()
        site = Site(stack, folder, database, variables | model | {errand.LOG: str(log)})
        os.environ.update(site.variables)
        stack.enter_context(installation())

        people = [person for account in ACCOUNTS for person in people_of(account, site, seed)]
        faults, chance = Counter(), random.Random(seed)
        # In a short run every crash may happen to miss the answers that are watched, which shows nothing.
        for _ in range(MOST_PASSES):
            faults += talk_through_faults(people, site, messages, chance)
            wait_for_recovery()
            if any_watched_answer_was_interrupted(people):
                break
        kept = report(database, people, faults, stand_in, site.crashes)
        # Only now, because the counts above go by each answer's first attempt.
        stand_in.default.in_a_hurry = True
        taken_up = take_up_unfinished_steps(people)
        wait_for_recovery()
        kept &= report_tools(people, stand_in, log, taken_up)
        if not kept:
            print("What the servers logged as errors:", *site.errors(), sep="\n")
        return kept


def people_of(account, site, seed):
    accounts.add_user(account, PASSWORD)
    db.session.close()
    visitor = Remote(site.nginx, account)
    return [Person(visitor.on(site.nginx), f"{account}{tab}", seed) for tab in range(TABS_PER_ACCOUNT)]


def talk_through_faults(people, site, messages, chance):
    """Go on until enough messages are accepted and every kind of fault has struck."""
    struck, enough = Counter(), threading.Event()
    deadline = time.monotonic() + LEAST_PATIENCE_SECONDS + messages
    faults = itertools.chain.from_iterable(
        chance.sample(site.faults, len(site.faults)) for _ in itertools.count()
    )
    with ThreadPoolExecutor(len(people)) as pool:
        talks = [pool.submit(person.talk, enough.is_set) for person in people]
        try:
            while len(struck) < len(site.faults) or accepted(people) < messages:
                time.sleep(chance.uniform(1, 3))
                eventually(lambda: any(person.in_mid_reply for person in people), 120)
                fault = next(faults)
                fault(chance)
                struck[fault.__name__] += 1
                assert time.monotonic() < deadline, "The run is taking too long"
        finally:
            enough.set()
    for talk in talks:
        talk.result()
    return struck


def accepted(people):
    return sum(len(person.told) for person in people)


def wait_for_recovery():
    with contextlib.suppress(AssertionError):
        eventually(all_have_ended, RECOVERY_SECONDS)


def any_watched_answer_was_interrupted(people):
    watched = {question for person in people for question, news in person.told.items() if news.words}
    with contextlib.closing(db.session):
        return not watched.isdisjoint(
            db.session.scalars(select(Turn.question).filter_by(status=Status.INTERRUPTED))
        )


def take_up_unfinished_steps(people):
    """Press Continue or Retry on each answer with steps that ended early, and count them by their status."""
    owners = {person.visitor.name: person.visitor for person in people}
    ended_early = select(Turn).where(Turn.status.in_(ENDED_EARLY), Turn.stored_parts.is_not(None))
    buttons, presses, statuses = itertools.cycle(["continue", "retry"]), [], Counter()
    # One in each chat, because Retry moves the chat to another branch.
    turns = {turn.chat_id: turn for turn in db.session.scalars(ended_early) if steps_of(turn.parts)}
    for turn in turns.values():
        is_last = turn.id == turn.chat.last_turn_id
        if is_last or turn.answer.strip():
            url = f"/c/{turn.chat_id}/turns/{turn.id}/{next(buttons) if is_last else 'retry'}"
            presses.append((owners[turn.chat.user.name], url, turn.status))
    db.session.close()
    for owner, url, status in presses:
        # A connection may have been left to a server that has since gone.
        with contextlib.suppress(httpx2.HTTPError):
            owner.post(url, data={"key": "again"}, headers=HTMX).raise_for_status()
            statuses[status] += 1
    return statuses


def all_have_ended():
    with contextlib.closing(db.session):
        return db.session.scalar(select(Turn.id).where(Turn.status.in_(UNFINISHED))) is None


def report(database, people, faults, stand_in, crashes):
    turns = db.session.scalars(select(Turn)).all()
    told = {question: news for person in people for question, news in person.told.items()}
    must_remember = {question: word for person in people for question, word in person.must_remember.items()}
    events = sum((person.events for person in people), Counter())
    losses = audit.crash_losses(told, turns, crashes)
    withdrawn = audit.withdrawn_questions(told, db.session.scalars(select(Chat)))
    broken = audit.broken_promises(told, must_remember, turns, withdrawn, stand_in, losses)
    broken["500 errors"] = events[500]

    print(f"{database}: {len(told)} messages accepted, {len(stand_in.requests)} model requests")
    outcomes = Counter(turn.status for turn in turns) + Counter(withdrawn=len(withdrawn))
    for title, counts in {"faults": faults, "clients": events, "outcomes": outcomes}.items():
        print(f"  {title}:", ", ".join(f"{name} {count}" for name, count in counts.most_common()))
    print(f"  {len(losses)} watched answers were interrupted; the worst lost {max(losses, default=0):.2f} s")
    return all_kept(broken) and bool(losses)


def report_tools(people, stand_in, log, taken_up):
    runs, heard = log.read_text().split(), set(stand_in.default.heard)
    allowed = {ticket for person in people for ticket in person.allowed}
    turns = db.session.scalars(select(Turn).options(undefer(Turn.stored_parts))).all()
    broken = audit.broken_tool_promises(runs, heard, stand_in.default.repeats, allowed, turns)
    broken["invalid histories sent"] = len(stand_in.invalid)

    print(f"  {len(runs)} calls ran, {len(allowed.intersection(runs))} of them after a click")
    print("  taken up again:", ", ".join(f"{name} {count}" for name, count in taken_up.most_common()))
    return all_kept(broken) and bool(runs)


def all_kept(broken):
    for promise, count in broken.items():
        print(f"{count:6}  {promise}", flush=True)
    return not any(broken.values())


if __name__ == "__main__":
    main()
