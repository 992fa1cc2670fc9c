"""The overnight job: what the agent is given, the fault it meets, and what the bank must show."""

import os
import signal
from collections import Counter
from pathlib import Path
from typing import Any

from agentvisor.local.demo.bank import Call, Ledger

CONFIG = Path(__file__).parent / "project" / "langgraph.json"
AGENT = "fraud_desk"
CARDS = tuple(f"card-{number:02}" for number in range(1, 21))
FATAL_CARD = CARDS[6]
ACCOUNT = "acct-4471"


def run_request(bank_url: str) -> dict[str, Any]:
    return {"assistant_id": AGENT, "input": {"bank": bank_url, "cards": CARDS, "account": ACCOUNT}}


class Saboteur:
    """Kills the agent, once, while it waits for the bank's reply about the fatal card."""

    def __init__(self) -> None:
        self.victim: int | None = None

    def __call__(self, call: Call) -> None:
        if call.subject == FATAL_CARD and call.pid and self.victim is None:
            self.victim = call.pid
            os.kill(call.pid, signal.SIGKILL)


def audit(ledger: Ledger, *, approved: bool) -> list[str]:
    """Everything that is wrong with the ledger, once the job has paused or been approved."""
    effects = [f"block {card}" for card in CARDS] + ([f"close {ACCOUNT}"] if approved else [])
    calls = [*effects, f"block {FATAL_CARD}"]
    return [
        *_differences("carried out", ledger.effects, effects),
        *_differences("requested", ledger.calls, calls),
    ]


def _differences(verb: str, entries: tuple[Call, ...], expected: list[str]) -> list[str]:
    found, due = Counter(f"{call.action} {call.subject}" for call in entries), Counter(expected)
    return [
        f"'{request}' was {verb} {_times(found[request])}, expected {_times(due[request])}"
        for request in sorted(found | due)
        if found[request] != due[request]
    ]


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")
