"""The commands for the HTTP service and its tokens."""

import json
from functools import partial
from typing import Annotated

import typer
from typer import Context, Option

from earmark.cli import queues
from earmark.cli.app import Json, app, opened, print_all
from earmark.cli.terminal import print_json, say
from earmark.records.moderation import Role

token = typer.Typer(help="List, add and revoke the tokens of the HTTP API.", rich_markup_mode=None)
app.add_typer(token, name="token")


@app.command()
def serve(
    context: Context,
    port: Annotated[int, Option(metavar="N", min=0, max=65_535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve the HTTP API and the review page."""
    with opened(context.obj, bars=False) as earmark:
        earmark.serve(port, host, partial(say, stderr=True))


@token.callback(invoke_without_command=True)
def _token(context: Context, as_json: Json = False) -> None:
    if not context.invoked_subcommand:
        list_tokens(context, as_json)


@token.command("list")
def list_tokens(context: Context, as_json: Json = False) -> None:
    """Show the tokens' names and roles."""
    with opened(context.obj) as earmark:
        listed = earmark.tokens()
    print_all(listed, as_json, queues.show_tokens)


@token.command()
def add(
    context: Context,
    name: str,
    role: Annotated[
        Role, Option(help="A reviewer also listens and gives verdicts. An admin also submits and deletes.")
    ] = "reader",
    as_json: Json = False,
) -> None:
    """Print a new token. It is shown only this once."""
    with opened(context.obj) as earmark:
        secret = earmark.add_token(name, role)
    print(json.dumps({"name": name.strip(), "role": role, "token": secret}) if as_json else secret)


@token.command()
def revoke(context: Context, name: str, as_json: Json = False) -> None:
    """End a token, at once."""
    with opened(context.obj) as earmark:
        revoked = earmark.revoke_token(name)
    print_json(revoked) if as_json else say(f"The token of {revoked.name} is revoked.")
