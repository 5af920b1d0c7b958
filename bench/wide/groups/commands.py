"""The commands that manage an installation, each in a new process. `transfer` has those that move data."""

from bench.wide.visit import FEW
from tests.visitor import PASSWORD

ON_A_USER = ("reset", "sign-in", "two-step-off", "unlink", "promote", "demote", "disable", "enable")


def run(visit):
    for _ in range(FEW):
        visit.command("--help")
        visit.command("user list")
    visit.command("check")
    visit.command("user invite")
    visit.command("user add cy --password-stdin", typed=PASSWORD)
    for name in ON_A_USER:
        visit.command(f"user {name} cy")
    for line in "add Script", "list", "revoke Script":
        visit.command(f"token {line} --user ada")
    visit.command(f"provider add office --url {visit.model.url}/v1")
    visit.command("provider set-key office", typed="a-key")
    visit.command("provider list")
    visit.command("provider remove office")
    visit.command("rotate-key")
    visit.server.stop()
    with visit.timing("serve, until its first page", with_bystander=False):
        visit.stopwatch.note("command", "serve")
        visit.server.start()
        visit.get("/new")
    visit.send(visit.chat.path)
    visit.server.settle(0.5)
