"""Runs groups of jobs on a small and a large installation, and prints what each took."""

import signal
import sys
import tempfile
from contextlib import ExitStack
from importlib import import_module

import click

from bench.wide import coverage, groups
from bench.wide.installation import installed
from bench.wide.report import print_table
from tests.servers import MariaDB

DATABASES = ("sqlite", "mariadb")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(groups.NAMES), metavar="[GROUP]...")
@click.option("--on", "databases", multiple=True, type=click.Choice(DATABASES), default=DATABASES)
def main(names, databases):
    """With no group named it runs them all, and exits with 1 if the app has something that none timed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    chosen = [name for name in groups.NAMES if name in names or not names]
    for database in databases:
        with ExitStack() as stack:
            new_database = _databases(database, stack)
            small, large = (_measure(chosen, new_database, size) for size in (1, 10))
        print_table(database, small, large)
    if not names and (missed := coverage.missing(large.reached)):
        click.echo(f"Neither timed nor listed in bench/wide/coverage.py: {', '.join(missed)}")
        sys.exit(1)


def _databases(kind, stack):
    """A function that gives the URL of a new, empty database."""
    if kind == "sqlite":
        return lambda: None
    return stack.enter_context(MariaDB(stack.enter_context(tempfile.TemporaryDirectory()))).new_database


def _measure(names, new_database, size):
    with installed(new_database, size) as visit:
        for name in names:
            click.echo(f"{name}, size {size}", err=True)
            visit.stopwatch.group = name
            import_module(f"{groups.__name__}.{name}").run(visit)
        return visit.stopwatch


if __name__ == "__main__":
    main()
