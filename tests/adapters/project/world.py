"""What the contract's agents do to the outside world. Each is given an order: `JOURNAL:TOPIC`.

Every agent researches, drafts, asks whether to go on if the topic is "refund", and then pays.
If the topic is "later", paying waits for an event.
A file named after a journal, a step and a trouble makes that trouble happen there, once.
"""

import os
import signal
import time
from pathlib import Path

from agentvisor import idempotency_key, wait_for
from agentvisor.hosting import host as hosts
from agentvisor.saves import turn


def act(step, order):
    journal = Path(os.environ["JOURNALS"], order.partition(":")[0])
    with journal.open("a") as file:
        print(step, idempotency_key(), file=file)
    if _springs(journal, step, "kill"):
        os.kill(os.getpid(), signal.SIGKILL)
    if _springs(journal, step, "raise"):
        raise RuntimeError(f"{step} went wrong")
    if _springs(journal, step, "late"):
        hosts.current.attempt.pace.run_out()  # Lambda's deadline draws near
    if (step, topic(order)) == ("pay", "later"):
        return f"{step} of {wait_for('price')}"
    return f"{step} of {topic(order)}"


def outlast_a_stop():
    """Keep the caller busy until the agent has asked a question, or its deadline is near."""
    while not (turn.current.asked or turn.current.attempt.pace._cut_at < time.monotonic()):
        time.sleep(0.01)
    time.sleep(0.2)  # the work itself, which an agent that did not wait would cut short


def topic(order):
    return order.partition(":")[2]


def needs_approval(order):
    return topic(order) == "refund"


def _springs(journal, step, trouble):
    trap = journal.with_name(f"{journal.name}.{step}.{trouble}")
    is_set = trap.exists()
    trap.unlink(missing_ok=True)
    return is_set
