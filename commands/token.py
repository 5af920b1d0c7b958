"""`forgetmenot token`: what the account page does with API tokens, for whoever has the server's shell."""

import click

from accounts import api_tokens, find_user
from chat import projects
from commands import installation
from errors import UserError
from models import Reach, User

_user_option = click.option("--user", "name", required=True, metavar="NAME", help="Whose token it is.")


@click.group()
def token() -> None:
    """Add, list and revoke API tokens."""


@token.command()
@click.argument("label")
@_user_option
@click.option(
    "--reach",
    default=Reach.ALL.value,
    metavar="all|none|PROJECT",
    help="The memory that it reaches: all that is shared (the default), none, or a project's, by name or id.",
)
@click.option("--store-chats", is_flag=True, help="Keep its conversations as ordinary chats.")
def add(label: str, name: str, reach: str, store_chats: bool) -> None:
    """Print a new token. It cannot be shown again."""
    with installation():
        user = find_user(name)
        if reach not in {Reach.ALL, Reach.NONE}:
            reach = _project_id(user, reach)
        click.echo(api_tokens.create(user, label, reach, stores_chats=store_chats))


@token.command("list")
@_user_option
def list_all(name: str) -> None:
    """Show each token's id, label, reach, whether it stores chats, and last use."""
    with installation():
        for each in api_tokens.of(find_user(name)):
            reach = f"project {each.project.name}" if each.project else each.reach
            storing = "stores chats" if each.stores_chats else "stores nothing"
            used = f"{each.used_at:%Y-%m-%dT%H:%MZ}" if each.used_at else "never used"
            click.echo(f"{each.id}\t{each.label}\t{reach}\t{storing}\t{used}")


@token.command()
@click.argument("which", metavar="LABEL_OR_ID")
@_user_option
def revoke(which: str, name: str) -> None:
    """End a token at once."""
    with installation():
        user = find_user(name)
        owned = api_tokens.of(user)
        meant = [each for each in owned if str(each.id) == which] or [
            each for each in owned if each.label == which
        ]
        if len(meant) != 1:
            raise UserError(
                f"{user.name} has {len(meant)} tokens called {which!r}. "
                "Give an id, which `forgetmenot token list` shows."
            )
        api_tokens.revoke(user, meant[0].id)
        click.echo(f"Revoked {meant[0].label}.")


def _project_id(user: User, name_or_id: str) -> str:
    meant = [project for project in projects.listed(user) if name_or_id in {project.id, project.name}]
    if len(meant) != 1:
        raise UserError(
            f"{user.name} has {len(meant)} projects called {name_or_id!r}. "
            "--reach takes all, none, or a project's name or id, which is the end of its address."
        )
    return meant[0].id
