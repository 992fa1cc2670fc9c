"""Watching a run to its end: progress on standard error, and the result on standard output."""

import shlex
from typing import TYPE_CHECKING, Any

import click

from agentvisor.cli.terminal import brief, print_json, say
from agentvisor.cli.threads.questions import summarize, wait_in
from agentvisor.cli.threads.remote import Exit

if TYPE_CHECKING:
    from agentvisor.client import Api, Json, Result

detach_option = click.option("--detach", is_flag=True, help="Start the run, and do not wait.")

_OUTCOMES = {
    "counted": ("Counted: {votes} of the {quorum} who must agree.", Exit.PAUSED),
    "accepted": ("Accepted. The agent is carrying on.", Exit.DONE),
    "used": ("Accepted, and the agent has used it.", Exit.DONE),
    "unused": ("Accepted, but the agent did not use it.", Exit.FAILED),
}


def follow(api: "Api", run: "Json", *, as_json: bool, detach: bool) -> Exit:
    thread = shlex.quote(run["thread_id"])
    if not as_json:
        say(f"Thread {run['thread_id']}, run {run['run_id']}", err=not detach, dim=True)
    if detach:
        if as_json:
            print_json({name: run[name] for name in ("thread_id", "run_id", "status")})
        return Exit.DONE
    try:
        for event, data in api.events(run):
            for line in () if as_json else _progress(event, data):
                say(f"  {line}", err=True, dim=True)
        result = api.result(run)
    except KeyboardInterrupt:
        say(f"The run goes on. To stop it: agentvisor cancel {thread}", err=True)
        return Exit.INTERRUPTED
    is_paused = result.run["status"] == "success" and (
        bool(result.questions) or result.run["attempts"][-1]["kind"] == "paused"
    )
    if as_json:
        print_json(_report(result, is_paused))
    else:
        _tell(result, thread, is_paused)
    if result.run["status"] != "success":
        return Exit.FAILED
    return Exit.PAUSED if is_paused else Exit.DONE


def follow_answer(api: "Api", reply: "Json", *, as_json: bool, detach: bool) -> Exit:
    """A vote short of its quorum gets a receipt and no run, as does an approver from outside."""
    if "outcome" not in reply:
        return follow(api, reply, as_json=as_json, detach=detach)
    words, code = _OUTCOMES[reply["outcome"]]
    if as_json:
        print_json(reply)
    else:
        say(words.format(**reply))
    return code


def _progress(event: str, data: Any) -> list[str]:
    mode, *subgraphs = event.split("|")
    inside = "".join(f"{subgraph.partition(':')[0]} > " for subgraph in subgraphs)
    if mode == "metadata" and data["attempt"] > 1:
        return [f"attempt {data['attempt']}, from the last saved step"]
    if mode == "custom":
        return [inside + brief(data)]
    updates = data.items() if mode == "updates" and isinstance(data, dict) else ()
    return [
        f"{inside}{node}  {brief(update) if update else ''}".rstrip()
        for node, update in updates
        if not node.startswith("__")
    ]


def _report(result: "Result", is_paused: bool) -> "Json":
    run = result.run
    return {name: run[name] for name in ("thread_id", "run_id", "status", "attempts", "error")} | {
        "paused": is_paused,
        "answered": run["answered"],
        "values": result.values,
        "interrupts": result.questions,
    }


def _tell(result: "Result", thread: str, is_paused: bool) -> None:
    from agentvisor.client import unused_answers

    run = result.run
    for attempt in run["attempts"][:-1]:
        ending = ": ".join(filter(None, [attempt["kind"], attempt["reason"]]))
        say(f"Attempt {attempt['number']}: {ending}", err=True, dim=True)
    for name in unused_answers(run):
        say(f"The answer to question {name} was not used.", err=True, fg="yellow")
    if error := run["error"]:
        say(f"Failed: {error['error']}: {brief(error['message'], 2000)}", err=True, fg="red")
        say(f"To carry on from the last saved step: agentvisor resume {thread}", err=True)
    elif run["status"] != "success":
        say(f"Cancelled. To carry on: agentvisor resume {thread}", err=True, fg="yellow")
    elif not is_paused:
        print_json(result.values)
    elif not result.questions:
        say(f"Paused at a breakpoint. To carry on: agentvisor resume {thread}", fg="yellow")
    for question in result.questions:
        if wait := wait_in(question):
            say(wait, fg="yellow")
            continue
        which = f" --id {shlex.quote(question['id'])}" if error or result.questions[1:] else ""
        say(f"Asks: {summarize(question, 2000)}", fg="yellow")
        say(f"To answer: agentvisor approve {thread} [ANSWER]{which}")
