"""`forgetmenot user`: what /admin does, for whoever has the server's shell."""

import sys

import click
from flask import Flask

from accounts import add_user, find_user, identities, links, management, second_factor
from commands import installation
from config import current_settings


@click.group()
def user() -> None:
    """Add, invite, reset, disable and delete accounts."""


@user.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="Let them invite and manage other people.")
@click.option("--password-stdin", is_flag=True, help="Read the password from standard input.")
def add(name: str, admin: bool, password_stdin: bool) -> None:
    """Create an account. While passwords are off, print a link that ties it to single sign-on."""
    with installation(routes=True) as app:
        if password_stdin:
            password = sys.stdin.readline().rstrip("\r\n")
        elif not current_settings().passwords:
            password = None
        else:
            password = click.prompt("Password", hide_input=True, confirmation_prompt=True)
        account = add_user(name, password, admin=admin)
        click.echo(f"Added {account.name}.")
        if password is None:
            _print_link(app, "account_links.reset", links.reset_token(account))


@user.command("list")
def list_all() -> None:
    """Show every account."""
    with installation():
        for account in management.list_users():
            role = "admin" if account.is_admin else "user"
            state = "disabled" if account.disabled else "active"
            click.echo(f"{account.name}\t{role}\t{state}")


@user.command()
@click.option("--label", default="", help="Whom it is for. Only admins see this, on /admin.")
def invite(label: str) -> None:
    """Print a link with which one person can create an account."""
    with installation(routes=True) as app:
        _print_link(app, "account_links.invitation", links.invitation_token(label=label))


@user.command()
@click.argument("name")
def reset(name: str) -> None:
    """Print a link that sets an account's password, or ties it to single sign-on."""
    with installation(routes=True) as app:
        _print_link(app, "account_links.reset", links.reset_token(find_user(name)))


@user.command("sign-in")
@click.argument("name")
def sign_in(name: str) -> None:
    """Print a link that signs in without a password or single sign-on."""
    with installation(routes=True) as app:
        _print_link(app, "account_links.sign_in", links.sign_in_token(find_user(name)))


@user.command("two-step-off")
@click.argument("name")
def two_step_off(name: str) -> None:
    """Turn off two-step verification, for someone who has lost their app and recovery codes."""
    with installation():
        second_factor.turn_off(find_user(name))
    click.echo(f"Two-step verification is off for {name}.")


@user.command()
@click.argument("name")
def unlink(name: str) -> None:
    """Unlink an account from single sign-on, and end the sign-ins that came by it."""
    with installation():
        identities.remove(find_user(name))
    click.echo(f"{name} is not linked to single sign-on. If they have no password, run `user reset`.")


@user.command()
@click.argument("name")
def disable(name: str) -> None:
    """Sign an account out everywhere and keep it out."""
    with installation():
        management.disable(find_user(name))
    click.echo(f"Disabled {name}.")


@user.command()
@click.argument("name")
def enable(name: str) -> None:
    """Let a disabled account sign in again."""
    with installation():
        management.enable(find_user(name))
    click.echo(f"Enabled {name}.")


@user.command()
@click.argument("name")
def promote(name: str) -> None:
    """Make an account an admin."""
    with installation():
        management.promote(find_user(name))
    click.echo(f"{name} is an admin.")


@user.command()
@click.argument("name")
def demote(name: str) -> None:
    """Take away an account's admin rights."""
    with installation():
        management.demote(find_user(name))
    click.echo(f"{name} is not an admin.")


@user.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def delete(name: str, yes: bool) -> None:
    """Delete an account with all its chats and files."""
    with installation():
        account = find_user(name)
        if not yes:
            click.confirm(f"Delete {account.name} and all their chats for good?", abort=True)
        management.delete_account(account)
    click.echo(f"Deleted {name}.")


def _print_link(app: Flask, endpoint: str, token: str) -> None:
    site = current_settings().public_url
    if site is None:
        site = "http://127.0.0.1:8000"
        click.echo("If people open the app at another address, set FORGETMENOT_PUBLIC_URL.", err=True)
    click.echo(site.rstrip("/") + app.url_map.bind("").build(endpoint, {"token": token}))
