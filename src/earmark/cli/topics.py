"""The commands for topics."""

from typing import Annotated

import typer
from typer import Argument, Context, Option

from earmark.cli.app import Json, app, opened, print_all
from earmark.cli.layout import table
from earmark.cli.terminal import say
from earmark.records.topics import TopicSummary

topics = typer.Typer(help="List and discover topics; rename, merge or adopt them.", rich_markup_mode=None)
app.add_typer(topics, name="topics")

Cluster = Annotated[str, Argument(metavar="TOPIC", help="A discovered topic's id or name.")]


def _show(found: list[TopicSummary]) -> None:
    if not found:
        say("There are no topics yet. `earmark topics discover` finds some, or give them in a list's topic column.")
        return
    rows = [(str(each.id or ""), each.topic, each.kind, f"{each.size:,}", " ".join(each.examples)) for each in found]
    table(("id", "topic", "kind", "uploads", "examples"), rows)


@topics.callback(invoke_without_command=True)
def _topics(context: Context, as_json: Json = False) -> None:
    if not context.invoked_subcommand:
        list_topics(context, as_json)


@topics.command("list")
def list_topics(context: Context, as_json: Json = False) -> None:
    """Show each topic, with its size and examples."""
    with opened(context.obj) as earmark:
        found = earmark.topics()
    print_all(found, as_json, _show)


@topics.command()
def discover(
    context: Context,
    count: Annotated[int | None, Option(metavar="N", help="Default: as many as fit best.")] = None,
    as_json: Json = False,
) -> None:
    """Cluster the archive. Later runs follow these topics."""
    with opened(context.obj) as earmark:
        found = earmark.discover_topics(count)
    print_all(found, as_json, _show)
    if not as_json:
        say("Next: hear them on the page of `earmark serve`, then `earmark topics rename`, `merge` or `adopt`.")


@topics.command()
def rename(context: Context, topic: Cluster, name: str, as_json: Json = False) -> None:
    """Rename a discovered topic."""
    with opened(context.obj) as earmark:
        changed = earmark.rename_topic(topic, name)
    print_all([changed], as_json, _show)


@topics.command()
def merge(
    context: Context,
    others: Annotated[list[str], Argument(metavar="TOPIC", help="Discovered topics' ids or names.")],
    into: Annotated[str, Option(metavar="TOPIC", help="The one that takes their uploads.")],
    as_json: Json = False,
) -> None:
    """Merge discovered topics into another."""
    with opened(context.obj) as earmark:
        changed = earmark.merge_topics(*others, into=into)
    print_all([changed], as_json, _show)


@topics.command()
def adopt(
    context: Context,
    topic: Cluster,
    name: Annotated[str | None, Option("--as", metavar="NAME", help="A new name, or that of a given topic.")] = None,
    as_json: Json = False,
) -> None:
    """Have a discovered topic count as a given one."""
    with opened(context.obj) as earmark:
        changed = earmark.adopt_topic(topic, name)
    print_all([changed], as_json, _show)


@topics.command()
def release(context: Context, topic: Cluster, as_json: Json = False) -> None:
    """Let the next discovery cluster an edited topic again."""
    with opened(context.obj) as earmark:
        changed = earmark.release_topic(topic)
    print_all([changed], as_json, _show)
