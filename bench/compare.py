"""Forget-me-not and Open WebUI side by side, against one stand-in model. See docs/performance.md.

python -m bench.compare --peer-venv DIR [ROW]...
"""

import signal
import tempfile
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from statistics import median

import click

from bench import crowd, painting, peer
from bench.histories import Author
from bench.model import Model
from bench.ours import Ours
from bench.relay import Relay
from tests.servers import MariaDB

SAMPLES = 15
NEWEST_WORD = "Newestword"
#: The seconds over which 300 messages arrive. A reply lasts 4.8, so `TOGETHER` has them all open at once.
STEADY, TOGETHER, BURST = 15, 4.7, 0


class Run:
    """Starts each server when a row first needs it, and stops them all at the end."""

    def __init__(self, stack, peer_venv):
        self.enter, self._peer_venv = stack.enter_context, peer_venv
        self.folder = Path(self.enter(tempfile.TemporaryDirectory()))
        self.model = self.enter(Model())
        self._people = {}

    @cached_property
    def ours(self):
        server = self.enter(Ours(self.model, protocol="openai"))
        server.fetch_embedder()
        return server

    @cached_property
    def servers(self):
        if self._peer_venv is None:
            return [self.ours]
        return [self.ours, self.enter(peer.Peer(self._peer_venv, self.model, self.folder / "peer"))]

    def people_on(self, server):
        if server not in self._people:
            self._people[server] = server.add_people(histories("member", 50, 6))
        return self._people[server]


def histories(name, people, chats, turns=10):
    authors = {f"{name}{number}": Author(f"{name}{number}") for number in range(people)}
    return {name: [author.turns(turns) for _ in range(chats)] for name, author in authors.items()}


def marked(chats):
    """The same chats, the last of which now ends with a word that a page can be watched for."""
    question, answer = chats[-1][-1]
    return [*chats[:-1], [*chats[-1][:-1], (question, f"{answer}\n\n{NEWEST_WORD}")]]


def by_turns(subjects, measure, samples):
    """Each subject's median. They take turns, so that a slow spell of the machine falls on all alike."""
    rounds = [[measure(subject, number) for subject in subjects] for number in range(samples)]
    return [median(times) for times in zip(*rounds, strict=True)]


def report(measure, unit, figures, target):
    """Our figure and the peer's, which should be `target` times as high."""
    ratio = figures[1] / figures[0] if len(figures) > 1 else None
    verdict = f"{ratio:6.1f}×  target {target}×  {'met' if ratio >= target else 'MISSED'}" if ratio else ""
    click.echo(f"{measure:<58}{''.join(f'{figure:9,.0f} {unit:<4}' for figure in figures)}{verdict}")


def start(run):
    starts = [1000 * median(server.restart() for _ in range(3)) for server in run.servers]
    report("Start to first page", "ms", starts, 5)


def memory(run):
    def idle(server):
        people = server.add_people(histories("idler", 1, 3, 20))
        server.restart()
        people[0].client.get(people[0].chats[0].path).raise_for_status()
        crowd.ask(server, run.model, people, chats_each=1)
        server.settle()
        return {kind: server.megabytes(kind) for kind in ("rss", "pss")}

    run.model.pace(100, 0)
    with Ours(run.model, protocol="openai", embeddings="false") as server:
        plain = idle(server)
    ours, *theirs = map(idle, run.servers)
    for name, own, target in ("without", plain, 5), ("with", ours, 1):
        for kind in own:
            figures = [each[kind] for each in (own, *theirs)]
            report(f"Idle memory {name} the embedding model, {kind.upper()}", "MiB", figures, target)


def browser(run):
    def times(chromium, turns):
        author = Author(turns)
        chats = marked([*(author.turns(10) for _ in range(30)), author.turns(turns)])
        with ExitStack() as stack:
            tabs = []
            for server in run.servers:
                [person] = server.add_people({f"reader{turns}": chats})
                page = stack.enter_context(painting.opened(chromium, server, person, person.chats[-1]))
                tabs.append((page, server))
                server.settle(1)
            refreshes = by_turns(tabs, lambda tab, _: painting.refresh(tab[0], NEWEST_WORD), SAMPLES)
            return refreshes, by_turns(tabs, lambda tab, _: painting.send(*tab, run.model), SAMPLES)

    run.model.pace(100, 0)
    with painting.chromium() as chromium:
        for turns, refresh_target, send_target in (20, 10, 7), (1000, 15, 15):
            refreshes, sends = times(chromium, turns)
            report(f"Refresh to newest turn painted, {turns:,} turns", "ms", refreshes, refresh_target)
            report(f"Enter to first word painted, {turns:,} turns", "ms", sends, send_target)
        refresh, send = painting.floor(chromium, run.model, SAMPLES)
    report("The floor: refreshing a static page", "ms", [refresh], None)
    report("The floor: Enter and a bare fetch", "ms", [send], None)


def cpu(run, rounds=2):
    def per_turn(server):
        people = run.people_on(server)
        crowd.ask(server, run.model, people, chats_each=1)
        before, model_server_before = server.settle(), run.ours.model_server_cpu_seconds()
        outcomes = [crowd.ask(server, run.model, people, chats_each=1) for _ in range(rounds)]
        spent = server.settle() - before, run.ours.model_server_cpu_seconds() - model_server_before
        return *(1000 * seconds / (rounds * len(people)) for seconds in spent), outcomes[-1]

    run.model.pace(100, 0.02)
    totals, embedding, outcomes = zip(*map(per_turn, run.servers), strict=True)
    report("Server CPU per turn, 50 streams of 100 chunks", "ms", totals, 3)
    report("  of which the embedding model", "ms", embedding[:1], None)
    for server, outcome in zip(run.servers, outcomes, strict=True):
        describe(f"  {server.name}, last round", outcome)
    with Relay(run.model, run.folder / "relay", protocol="openai") as relay:
        floor, _, outcome = per_turn(relay)
    report(relay.name, "ms", [floor], None)
    describe("  last round", outcome)


def streams(run):
    def load(server, setting, people, arrivals):
        crowd.ask(server, run.model, people, chats_each=1, over_seconds=2)
        for seconds in arrivals:
            server.settle()
            outcome = crowd.ask(server, run.model, people, over_seconds=seconds)
            describe(f"  {setting}, sent over {seconds} s", outcome)

    run.model.pace(25, 0.2)
    click.echo("300 Gemini streams of 25 chunks, 200 ms apart. Target: all stored, p95 within 300 ms")
    mariadb = run.enter(MariaDB(run.folder / "mariadb"))
    for name, workers in ("SQLite", 1), ("SQLite", 2), ("MariaDB", 2):
        database = mariadb.new_database() if name == "MariaDB" else None
        with Ours(run.model, database=database, workers=workers) as server:
            server.fetch_embedder()
            people = server.add_people(histories("many", 50, 6))
            load(server, f"{name}, {workers} worker{'s' * (workers > 1)}", people, [STEADY, TOGETHER, BURST])
    with Relay(run.model, run.folder / "relay", protocol="gemini", workers=2) as relay:
        load(relay, f"{relay.name}, 2 workers", run.people_on(relay), [STEADY, TOGETHER, BURST])
    for server in run.servers[1:]:
        load(server, f"{server.name}, SQLite, 1 worker", run.people_on(server), [TOGETHER])


def describe(load, outcome):
    waits = f"first word p50 {outcome.percentile(50):,.0f} ms, p95 {outcome.percentile(95):,.0f} ms"
    counts = f"{outcome.stored} of {len(outcome.waits)} stored, {outcome.most_at_once} at once"
    click.echo(f"{load:<58}{waits}; {counts}")


def growth(run):
    def to_model(person):
        question, ticket = run.model.question()
        request, began = server.message(person, person.chats[-2], question), time.time()
        person.client.send(request).raise_for_status()
        time.sleep(0.15)
        return 1000 * (run.model.heard_at(ticket) - began)

    def search(person, words):
        return 1000 * person.client.get("/search", params={"q": words}).elapsed.total_seconds()

    def refreshes(people):
        # Playwright holds an event loop while it is open, and `crowd` needs its own.
        with painting.chromium() as chromium, ExitStack() as tabs:
            pages = [tabs.enter_context(painting.opened(chromium, server, p, p.chats[-1])) for p in people]
            return by_turns(pages, lambda page, _: painting.refresh(page, NEWEST_WORD), SAMPLES)

    def after_restart(person):
        server.restart()
        [wait] = crowd.ask(server, run.model, [person], chats_each=1, delay=0).waits
        return wait

    run.model.pace(1, 0)
    with Ours(run.model, messages_per_minute=0) as server:
        chats = histories("small", 1, 2, 20) | histories("large", 1, 2499, 20)
        # Both open the same chat, since what is on the screen decides how long it takes to paint.
        last = Author("last").turns(20)
        people = server.add_people({name: marked([*each, last]) for name, each in chats.items()})
        [new] = server.add_people(histories("new", 1, 1, 1))
        building = [search(person, "budget") for person in people]
        server.settle()
        rows = {
            ("refresh", 1.5): refreshes(people),
            ("search", 3): by_turns(people, lambda person, n: search(person, Author(n).search_words()), 100),
            ("send to model", 2.5): by_turns(people, lambda person, _: to_model(person), 41),
        }
        fresh, known = by_turns([new, people[1]], lambda person, _: after_restart(person), 3)
    click.echo("A user with 60 turns, and one with 50,000")
    for (measure, most), (few, many) in rows.items():
        verdict = f"{many / few:6.1f}×  within {most}×  {'met' if many / few <= most else 'MISSED'}"
        click.echo(f"  {measure:<56}{few:9.1f} ms  {many:9.1f} ms  {verdict}")
    few, many = building
    click.echo(f"  {'building the index, with no saved copy':<56}{few:9,.0f} ms  {many:9,.0f} ms")
    verdict = f"  within 1 s more  {'met' if known - fresh < 1000 else 'MISSED'}"
    click.echo(
        f"  {'first word after a restart, beside a new user':<56}{fresh:9,.0f} ms  {known:9,.0f} ms{verdict}"
    )


ROWS = {row.__name__: row for row in (start, memory, browser, cpu, streams, growth)}


@click.command()
@click.option(
    "--peer-venv", type=click.Path(path_type=Path), help="Made if missing. Without it, we run alone."
)
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
def main(peer_venv, rows):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if peer_venv and not peer_venv.exists():
        peer.install(peer_venv)
    click.echo(f"{'':<58}{Ours.name:<14}{peer.Peer.name if peer_venv else ''}")
    with ExitStack() as stack:
        run = Run(stack, peer_venv and peer_venv.absolute())
        for name, row in ROWS.items():
            if name in rows or not rows:
                row(run)


if __name__ == "__main__":
    main()
