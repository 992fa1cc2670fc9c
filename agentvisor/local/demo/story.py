"""The demo, in the order that it happens. Each line is told only after it has been observed."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console

from agentvisor.local.demo import job
from agentvisor.local.demo.bank import Bank, Call, Ledger
from agentvisor.local.demo.timeline import Mark, Timeline
from agentvisor.local.spawned import SpawnedStack, running_stack
from agentvisor.model.errors import AgentVisorError

_THREAD_ID = "overnight"
_THREAD = f"/threads/{_THREAD_ID}"
_UNDER_WAY = ("pending", "running")


class DemoError(AgentVisorError):
    """The job did not go as promised."""


def tell_story(console: Console) -> None:
    """Raises `DemoError` if the job, or the bank's ledger, is not as promised."""
    with (
        TemporaryDirectory(prefix="agentvisor-demo-") as folder,
        Timeline(console) as timeline,
        Bank(before_reply=_Witness(timeline)) as bank,
    ):
        timeline.heading(f"Overnight, a bank's agent blocks {len(job.CARDS)} stolen cards")
        timeline.meanwhile("Starting Temporal, the API and the worker")
        with running_stack(job.CONFIG, Path(folder)) as stack:
            timeline.event(Mark.STACK, f"The stack is up at {stack.url}")
            _work_until_paused(stack, bank, timeline)
            _confirm_dormant(stack, bank.ledger, timeline)
            _audit(bank.ledger, approved=False)
            timeline.meanwhile("Stopping everything")
        timeline.event(Mark.STACK, "The whole stack is stopped, Temporal included")

        timeline.heading("In the morning, a person answers")
        timeline.meanwhile("Starting again from what is on disk")
        with running_stack(job.CONFIG, Path(folder)) as stack:
            timeline.event(Mark.STACK, f"A new stack is up at {stack.url}")
            _approve(stack, timeline)
            timeline.meanwhile("Cleaning up")

        _audit(bank.ledger, approved=True)
        _sum_up(bank.ledger, timeline)


class _Witness:
    """Reports each call that reaches the bank, and gives the saboteur its chance to kill."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._saboteur = job.Saboteur()

    def __call__(self, call: Call) -> None:
        self._timeline.meanwhile(f"The bank is asked to {call.action} {call.subject}")
        if call.subject != job.FATAL_CARD:
            return
        if self._saboteur.victim is None:
            self._strike(call)
        else:
            self._timeline.event(
                Mark.RESTART,
                f"The run restarted by itself, as process {call.pid}, and repeats {call.subject}",
                f"key {call.key}",
                f"The bank {'knows the key, and does nothing' if call.repeat else 'acts again'}",
            )

    def _strike(self, call: Call) -> None:
        earlier = job.CARDS.index(call.subject)
        self._timeline.event(Mark.GOOD, f"{earlier} cards are blocked, and each step is saved")
        self._saboteur(call)
        self._timeline.event(
            Mark.BAD,
            f"SIGKILL to the agent, process {call.pid}, in the middle of {call.subject}",
            f"key {call.key}",
            "The bank has acted, and the step is not saved",
        )
        self._timeline.meanwhile("Nobody does anything")


def _work_until_paused(stack: SpawnedStack, bank: Bank, timeline: Timeline) -> None:
    stack.api.post("/threads", {"thread_id": _THREAD_ID})
    timeline.event(Mark.REQUEST, f"POST {_THREAD}/runs")
    timeline.meanwhile("Starting the agent")
    run_id = stack.api.post(f"{_THREAD}/runs", job.run_request(bank.url))["run_id"]
    path = f"{_THREAD}/runs/{run_id}"
    stack.wait_until("the run ended", lambda: stack.api.get(path)["status"] not in _UNDER_WAY)

    attempts = stack.api.get(path)["attempts"]
    if [attempt["kind"] for attempt in attempts] != ["crash", "paused"]:
        raise DemoError(f"expected a crash and then a pause, but the attempts were {attempts}")
    thread = stack.api.get(_THREAD)
    [[interrupt]] = thread["interrupts"].values()
    timeline.event(Mark.GOOD, f"All {len(thread['values']['blocked'])} cards are blocked")
    timeline.event(Mark.PAUSE, "The agent pauses for a person", interrupt["value"]["question"])


def _confirm_dormant(stack: SpawnedStack, ledger: Ledger, timeline: Timeline) -> None:
    agents = {call.pid for call in ledger.calls if call.pid}
    stack.wait_until("the agent's process exited", lambda: not any(map(_is_running, agents)))
    timeline.event(Mark.GOOD, "No agent process is running: the thread is only bytes now")


def _approve(stack: SpawnedStack, timeline: Timeline) -> None:
    timeline.event(Mark.REQUEST, f'POST {_THREAD}/approve {{"approved": true}}')
    timeline.meanwhile("Waking the agent")
    result = stack.api.post(f"{_THREAD}/approve", {"approved": True}, wait=True)
    if not result.get("closed"):
        raise DemoError(f"expected the agent to close the account, but got {result}")
    timeline.event(Mark.GOOD, f"The agent wakes, closes {job.ACCOUNT} and finishes")


def _audit(ledger: Ledger, *, approved: bool) -> None:
    if problems := job.audit(ledger, approved=approved):
        raise DemoError("\n  ".join(["the bank's ledger is wrong:", *problems]))


def _sum_up(ledger: Ledger, timeline: Timeline) -> None:
    timeline.heading("The bank checks its ledger")
    timeline.event(
        Mark.GOOD,
        f"{len(ledger.calls)} calls, {len(ledger.effects)} effects: nothing lost, nothing doubled",
        f"{len(job.CARDS)} cards blocked once each; the account closed only after approval",
    )


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
