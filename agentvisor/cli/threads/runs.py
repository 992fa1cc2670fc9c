"""The commands that move a thread on: `run`, `resume`, `fork` and `cancel`."""

import uuid
from typing import TYPE_CHECKING, Any

import click

from agentvisor.cli.terminal import print_json, say
from agentvisor.cli.threads.browsing import metadata_option
from agentvisor.cli.threads.following import detach_option, follow, follow_answer
from agentvisor.cli.threads.remote import JSON, NOT_GIVEN, Exit, remote_command, thread_argument
from agentvisor.model.errors import ConflictError

if TYPE_CHECKING:
    from agentvisor.client import Api, Json

_head_option = click.option(
    "--head", metavar="CHECKPOINT", help="Refuse if this is no longer the latest checkpoint."
)


@remote_command
@click.argument("agent")
@click.argument("given", metavar="[INPUT]", type=JSON, default={})
@click.option("--thread", metavar="ID", help="Run on this thread, which is made if need be.")
@click.option("--config", type=JSON, help="The graph's config.")
@click.option("--context", type=JSON, help="The graph's runtime context.")
@metadata_option("For the run, and for a thread that it makes.")
@detach_option
def run(
    api: "Api",
    agent: str,
    given: Any,
    thread: str | None,
    config: Any,
    context: Any,
    metadata: "Json",
    **how: bool,
) -> Exit:
    """Run an agent, and show its progress.

    INPUT is JSON, @FILE, or - for standard input. The exit code is 0 if the agent finishes, 3 if
    it pauses for a person, and 1 if it fails.
    """
    from agentvisor.client import thread_path

    request = {"assistant_id": agent, "input": given, "if_not_exists": "create"}
    request |= _given(config=config, context=context, metadata=metadata)
    if not (how["detach"] or how["as_json"]):
        request |= {"stream_mode": ["updates", "custom"], "stream_subgraphs": True}
    path = thread_path(str(uuid.uuid4()) if thread is None else thread)
    return follow(api, api.post(f"{path}/runs", request), **how)


@remote_command
@thread_argument
@click.option("--answers", type=JSON, help="Several answers at once, by their questions' ids.")
@_head_option
@detach_option
def resume(api: "Api", thread: str, answers: Any, head: str | None, **how: bool) -> Exit:
    """Carry on from the last saved step.

    That is what a thread needs after an error, a cancel or a breakpoint.
    """
    from agentvisor.client import thread_path

    body = _given(answers=answers, expected_head=head)
    return follow_answer(api, api.post(f"{thread_path(thread)}/resume", body), **how)


@remote_command
@thread_argument
@click.argument("checkpoint")
@click.argument("values", type=JSON, default=lambda: NOT_GIVEN)
@click.option("--as-node", metavar="NODE", help="Apply VALUES as this node's update.")
@click.option("--replace", type=JSON, help="Values to set whole, past their reducers.")
@click.option("--goto", metavar="NODE", multiple=True, help="Run this node next.")
@click.option("--preview", is_flag=True, help="Show the edit's values and next nodes, and stop.")
@_head_option
@detach_option
def fork(
    api: "Api",
    thread: str,
    checkpoint: str,
    values: Any,
    as_node: str | None,
    replace: Any,
    goto: tuple[str, ...],
    preview: bool,
    head: str | None,
    **how: bool,
) -> Exit:
    """Run a new branch from an old checkpoint.

    VALUES, if given, edit its state first. The abandoned branch stays in the history, and what
    the agent did outside is not undone.
    """
    from agentvisor.client import thread_path

    path, start = thread_path(thread), _given(checkpoint_id=checkpoint, expected_head=head)
    edit = _given(as_node=as_node, replace=replace, goto=list(goto) or None)
    edit |= {} if values is NOT_GIVEN else {"values": values}
    if preview:
        print_json(api.post(f"{path}/state/preview", start | edit))
        return Exit.DONE
    if edit:  # which becomes the head
        start = {"expected_head": api.post(f"{path}/state", start | edit)["checkpoint_id"]}
    started = api.post(f"{path}/resume", start)
    say("What the agent did outside on the old branch is not undone.", err=True, fg="yellow")
    return follow(api, started, **how)


@remote_command
@thread_argument
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--rollback", is_flag=True, help="Also drop the steps that the run has saved.")
def cancel(api: "Api", thread: str, run_id: str | None, rollback: bool, as_json: bool) -> None:
    """Stop a run, or all of a thread's."""
    from urllib.parse import quote

    from agentvisor.client import thread_path

    runs, action = f"{thread_path(thread)}/runs", "rollback" if rollback else "interrupt"
    # Queued ones go first, or stopping the active one would start them.
    under_way = (
        each["run_id"]
        for status in ("pending", "running")
        for each in api.get(runs, status=status, limit=100, select="run_id")
    )
    # A run that starts between the two listings appears in both.
    chosen = [run_id] if run_id else list(dict.fromkeys(under_way))
    if not chosen:
        raise ConflictError(f"thread {thread!r} has no run under way")
    for each in chosen:
        is_last = each == chosen[-1]
        api.post(f"{runs}/{quote(each, safe='')}/cancel", action=action, wait=is_last)
    if as_json:
        print_json({"thread_id": thread, "cancelled": chosen})
    for each in () if as_json else chosen:
        say(f"{'Rolled back' if rollback else 'Cancelled'} run {each}")


def _given(**fields: Any) -> "Json":
    return {name: value for name, value in fields.items() if value is not None}
