"""The table of figures, with a flag on each job that needs a look."""

from itertools import groupby

import click

NOISE_MS = 10
#: The longest that another user should be kept waiting.
STALL_MS = 250


def print_table(database, small, large):
    click.echo(f"{database:<52}{'small':>8}{'large':>8}{'':>8}{'CPU':>7}{'wait':>7}")
    for group, names in groupby(large.jobs, lambda name: name[0]):
        click.echo(group)
        for name in names:
            click.echo(_row(name[1], small.jobs[name], large.jobs[name]))
    click.echo(
        f"{len(large.jobs)} jobs, as medians in ms. On the large installation, CPU is that of the worker or "
        "the command, and wait is another user's longest meanwhile."
    )
    for remark in large.remarks:
        click.echo(remark)


def _row(name, small, large):
    few, many = small.milliseconds, large.milliseconds
    wait = f"{large.longest_wait:7.0f}" if large.longest_wait else ""
    flags = "  GROWS TOO FAST" * (many > large.growth * few + NOISE_MS)
    flags += "  STALLS OTHERS" * (large.longest_wait > STALL_MS)
    return f"  {name:<50}{few:8.0f}{many:8.0f}{many / few:7.1f}×{large.cpu:7.0f}{wait:7}{flags}".rstrip()
