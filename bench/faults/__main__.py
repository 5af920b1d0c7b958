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
from sqlalchemy import select

import accounts
from bench.faults import audit, bystander
from bench.faults.clients import Person
from bench.faults.loads import LOADS
from bench.faults.model import Model
from bench.faults.site import Site
from commands import installation
from database import db
from models import UNFINISHED, Chat, Turn
from tests.remote import Remote
from tests.servers import ROOT, eventually
from tests.stand_in import StandIn
from tests.visitor import PASSWORD

ACCOUNTS = ("ada", "bo", "chen")
TABS_PER_ACCOUNT = 8
RECOVERY_SECONDS = 40
LONGEST_RUN_SECONDS = 1800


@click.command()
@click.option("--messages", type=click.IntRange(1), default=2000, help="At least so many, on each set-up.")
@click.option("--seed", default=1)
@click.option("--database", "databases", type=click.Choice(["sqlite", "mariadb"]), multiple=True)
@click.option("--without-checkpoints", is_flag=True, help="Break the app, to see this run fail.")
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
def main(messages, seed, databases, without_checkpoints, loads, checkout):
    """Send messages through nginx while things break, and check that nothing promised is lost."""
    if loads:
        held = [bystander.measure(name, checkout) for name in (LOADS if "all" in loads else loads)]
        sys.exit(not all(held))
    patch = {"GUNICORN_CMD_ARGS": "--worker-class bench.faults.no_checkpoints.Worker"}
    kept = [
        run(database, messages, seed, patch if without_checkpoints else {})
        for database in databases or ("sqlite", "mariadb")
    ]
    sys.exit(not all(kept))


def run(database, messages, seed, variables):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # The audit opens the installation in this process, where no `.env` must steer it elsewhere.
        stack.enter_context(contextlib.chdir(folder))
        stand_in = stack.enter_context(StandIn())
        stand_in.default = Model(seed)
        model = {"GEMINI_API_KEY": "for-the-stand-in", "GOOGLE_GEMINI_BASE_URL": stand_in.url}
        site = Site(stack, folder, database, variables | model)
        os.environ.update(site.variables)
        stack.enter_context(installation())

        people = [person for account in ACCOUNTS for person in people_of(account, site, seed)]
        faults = talk_through_faults(people, site, messages, random.Random(seed))
        with contextlib.suppress(AssertionError):
            eventually(all_have_ended, RECOVERY_SECONDS)
        return report(database, people, faults, stand_in, site.crashes)


def people_of(account, site, seed):
    accounts.add_user(account, PASSWORD)
    db.session.close()
    visitor = Remote(site.nginx, account)
    return [Person(visitor.on(site.nginx), f"{account}{tab}", seed) for tab in range(TABS_PER_ACCOUNT)]


def talk_through_faults(people, site, messages, chance):
    """Go on until enough messages are accepted and every kind of fault has struck."""
    struck, enough = Counter(), threading.Event()
    deadline = time.monotonic() + LONGEST_RUN_SECONDS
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
    for promise, count in broken.items():
        print(f"{count:6}  {promise}", flush=True)
    return bool(losses) and not any(broken.values())


if __name__ == "__main__":
    main()
