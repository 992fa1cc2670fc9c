"""Run with `pytest`. The `crash_test` fixture comes with AgentVisor."""

from agentvisor.testing import CrashTest


def test_a_crash_while_paying_loses_nothing(crash_test: CrashTest) -> None:
    recovery = crash_test(
        "refund", {"order": "17", "amount": 250}, kill_at="pay", answers=[{"approved": True}]
    )
    assert recovery.steps == ["review", "pay", "pay"]
    assert recovery.values["status"] == "paid"
