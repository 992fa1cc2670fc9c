"""A refund in plain Python. It starts from its first line after a crash, and after an answer."""

from typing import Any

from agentvisor import checkpoint, idempotency_key


def look_up(order: str) -> dict[str, Any]:
    return {"order": order, "amount": 250}


def pay(amount: float) -> str:
    # Send this key to the payment provider. It stays the same if a crash repeats the step.
    return f"paid {amount} with key {idempotency_key()}"


def refund(given: dict[str, Any]) -> dict[str, Any]:
    found = checkpoint.once("look up", look_up, given["order"])
    answer = checkpoint.ask(f"Refund {found['amount']} for order {found['order']}?")
    if answer != {"approved": True}:
        return {"output": "declined"}
    receipt = checkpoint.once("pay", pay, found["amount"])
    # Unlike a step, a save outlasts its turn.
    refunded = sorted({*(checkpoint.load(key="refunded") or []), found["order"]})
    checkpoint.save("refunded", refunded)
    return {"output": receipt, "refunded": refunded}
