"""The commands that only look: `threads`, `state` and `history`."""

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from agentvisor.cli.terminal import age, brief, print_json, print_table, say
from agentvisor.cli.threads.questions import summarize, wait_in
from agentvisor.cli.threads.remote import remote_command, thread_argument

if TYPE_CHECKING:
    from agentvisor.client import Api, Json

_STATUSES = ("idle", "busy", "interrupted", "error")
_AGENT_KEYS = ("graph_id", "assistant_id")

limit_option = click.option(
    "--limit", type=click.IntRange(1, 1000), default=50, show_default=True, metavar="N"
)


def _pairs(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, Any]:
    pairs = {}
    for name, equals, text in (pair.partition("=") for pair in given):
        if not (name and equals):
            raise click.BadParameter(f"{name + equals + text!r} is not KEY=VALUE")
        try:
            pairs[name] = json.loads(text, parse_constant=str)
        except ValueError:
            pairs[name] = text
    return pairs


def metadata_option(words: str = "Only threads that hold this.") -> Callable[[Any], Any]:
    return click.option(
        "--metadata",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_pairs,
        help=f"{words} VALUE is JSON or plain text. May be repeated.",
    )


@remote_command
@click.option("--status", type=click.Choice(_STATUSES), help="Only threads of this status.")
@metadata_option()
@limit_option
def threads(api: "Api", status: str | None, metadata: "Json", limit: int, as_json: bool) -> None:
    """List threads, newest first."""
    select = ["thread_id", "status", "created_at", "updated_at", "metadata"]
    search = {"status": status, "metadata": metadata, "select": select, "limit": limit}
    found = api.post("/threads/search", search)
    rows = [
        (each["thread_id"], each["status"], _agent(each), age(each["updated_at"]), _labels(each))
        for each in found
    ]
    show(found, as_json, ("THREAD", "STATUS", "AGENT", "UPDATED", "METADATA"), rows, "No threads.")


@remote_command
@thread_argument
@click.option("--checkpoint", metavar="ID", help="An earlier checkpoint, in place of the head.")
def state(api: "Api", thread: str, checkpoint: str | None, as_json: bool) -> None:
    """Show a thread's state, and what it waits for."""
    from agentvisor.client import open_questions, thread_path

    at = {"checkpoint": {"checkpoint_id": checkpoint}}
    found = api.post(f"{thread_path(thread)}/state/checkpoint", at)
    print_json(found if as_json else found["values"])
    if as_json:
        return
    if found["next"]:
        say(f"Next: {', '.join(found['next'])}", err=True)
    paused_on = found["interrupts"]
    if checkpoint is None:
        head = api.get(thread_path(thread))
        waits = [
            {"value": {"__wait__": w["kind"], "event": w["event"]}, **w} for w in head["waits"]
        ]
        paused_on = [*open_questions(head), *waits]
        if error := head["error"]:
            say(f"Failed: {error['error']}: {brief(error['message'], 2000)}", err=True, fg="red")
    for question in paused_on:
        say(wait_in(question) or f"Asks: {summarize(question, 2000)}", err=True, fg="yellow")


@remote_command
@thread_argument
@click.option("--before", metavar="ID", help="Start below this checkpoint.")
@limit_option
def history(api: "Api", thread: str, before: str | None, limit: int, as_json: bool) -> None:
    """List a thread's checkpoints, newest first."""
    from agentvisor.client import thread_path

    select = ["checkpoint", "parent_checkpoint", "created_at", "metadata", "next"]
    search = {"limit": limit, "before": before, "select": [] if as_json else select}
    found = api.post(f"{thread_path(thread)}/history", search)
    headers = "CHECKPOINT", "STEP", "AGE", "SOURCE", "NEXT", "BRANCHES FROM"
    rows = list(map(_checkpoint_row, found, [*found[1:], None]))
    show(found, as_json, headers, rows, "No checkpoints.")


def _checkpoint_row(saved: "Json", below: "Json | None") -> tuple[str, ...]:
    parent = (saved["parent_checkpoint"] or {}).get("checkpoint_id", "")
    follows_below = below is None or below["checkpoint"]["checkpoint_id"] == parent
    return (
        saved["checkpoint"]["checkpoint_id"],
        str(saved["metadata"].get("step", "")),
        age(saved["created_at"]),
        str(saved["metadata"].get("source", "")),
        brief(", ".join(saved["next"]), 40),
        "" if follows_below else parent,
    )


def _agent(thread: "Json") -> str:
    return str(thread["metadata"].get("graph_id", ""))


def _labels(thread: "Json") -> str:
    labels = (f"{k}={brief(v, 30)}" for k, v in thread["metadata"].items() if k not in _AGENT_KEYS)
    return brief(" ".join(labels), 60)


def show(
    found: Any, as_json: bool, headers: Sequence[str], rows: Sequence[Sequence[str]], none: str
) -> None:
    if as_json:
        print_json(found)
    elif rows:
        print_table(headers, rows)
    else:
        say(none, err=True)
