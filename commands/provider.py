"""`forgetmenot provider`: the model services that are kept in the database."""

import sys

import click

from accounts import second_factor
from commands import installation
from errors import UserError
from mcp_servers.stored import with_unreadable_tokens
from providers import catalogue, stored
from providers.configuration import OPENAI, PRESETS
from providers.protocols import PROTOCOLS
from web import search_setup


@click.group()
def provider() -> None:
    """Add, list and remove model services. A running server notices at once."""


@provider.command()
@click.argument("name")
@click.option("--url", help=f"Such as https://api.example.com/v1. Known for the names {', '.join(PRESETS)}.")
@click.option("--key-stdin", is_flag=True, help="Read its API key from standard input.")
@click.option("--protocol", type=click.Choice(list(PROTOCOLS)), help="The default is OpenAI's.")
@click.option("--model", "models", multiple=True, help="Offer only this model. May be repeated.")
@click.option("--context-tokens", default="", metavar="N", help="How much it can read, if it does not say.")
def add(
    name: str,
    url: str | None,
    key_stdin: bool,
    protocol: str | None,
    models: tuple[str, ...],
    context_tokens: str,
) -> None:
    """Add a provider, whose models are NAME:model."""
    if url is None:
        if name not in PRESETS:
            raise UserError(f"Add --url with its address, or name it one of {', '.join(PRESETS)}.")
        url, protocol = PRESETS[name].url, protocol or PRESETS[name].protocol
    details = stored.ProviderDetails(
        url, read_secret("API key") if key_stdin else None, models, context_tokens
    )
    with installation():
        stored.add(name, protocol or OPENAI, details)
    click.echo(f"Added {name}. Its models are {name}:MODEL. `forgetmenot check` tries it.")


@provider.command("list")
def list_providers() -> None:
    """Show each provider's name, protocol, host, key and models."""
    with installation():
        for config in catalogue().configs.values():
            key = "key must be entered again" if config.key_unreadable else "key" if config.key else "no key"
            models = ", ".join(config.offered) or "all models"
            address = f"{config.host} (environment)" if config.from_environment else config.url
            click.echo("\t".join((config.name, config.protocol, address, key, models)))


@provider.command("set-key")
@click.argument("name")
def set_key(name: str) -> None:
    """Replace a provider's API key with one from standard input."""
    key = read_secret("API key")
    with installation():
        stored.set_key(name, key)
    click.echo(f"Saved the key of {name}.")


@provider.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a provider and erase its key. Its chats stay."""
    with installation():
        stored.remove(name)
    click.echo(f"Removed {name}. Its chats go to another provider only when their owners say so.")


def read_secret(label: str) -> str:
    """One line of standard input, which a terminal does not show."""
    line = click.prompt(label, hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    if not (secret := str(line).strip()):
        raise UserError(f"Standard input held no {label}. Pipe it in, or type it.")
    return secret


def report_unreadable_keys() -> None:
    if names := stored.with_unreadable_keys():
        click.echo(
            f"These providers' keys were saved under another SECRET_KEY: {', '.join(names)}. Enter each "
            "again, on /admin or with `forgetmenot provider set-key NAME`, or give that SECRET_KEY to "
            "`forgetmenot rotate-key --old-key-stdin`."
        )
    if search_setup.key_is_unreadable():
        click.echo(
            "The search key was saved under another SECRET_KEY. Enter it again on /admin, or give that "
            "SECRET_KEY to `forgetmenot rotate-key --old-key-stdin`."
        )
    if accounts := second_factor.with_unreadable_secrets():
        click.echo(
            "These accounts' two-step verification was set up under another SECRET_KEY, so only their "
            f"recovery codes work: {', '.join(account.name for account in accounts)}. Give that SECRET_KEY "
            "to `forgetmenot rotate-key --old-key-stdin`, or run `forgetmenot user two-step-off NAME`."
        )
    if names := with_unreadable_tokens():
        click.echo(
            f"These MCP servers' tokens were saved under another SECRET_KEY: {', '.join(names)}. Enter each "
            "again on /admin, or give that SECRET_KEY to `forgetmenot rotate-key --old-key-stdin`."
        )
