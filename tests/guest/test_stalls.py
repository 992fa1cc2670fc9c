"""A supervisor that was starved of CPU, or stuck in a call, while its agent went on."""

import math
from multiprocessing import Pipe
from unittest.mock import Mock

import pytest

from agentvisor.guest.messages import RunDone, StepSaved
from agentvisor.guest.processes import Child
from agentvisor.guest.supervisor import Supervisor
from agentvisor.model.attempts import Kind
from agentvisor.model.classify import classify
from agentvisor.temporal.tokens import Reply


def kind_seen_past_the_deadline(messages, reply):
    (ours, agent), (fork_server, _held_open) = Pipe(), Pipe()
    for message in messages:
        agent.send(message)
    supervisor = Supervisor(Mock(), Mock(), Mock(), token="", seconds=0)
    child = Child(Mock(), ours, fork_server)
    evidence = supervisor._watch(child, Mock(), Mock(reply=reply), math.inf)
    return evidence and classify(evidence)[0]


@pytest.mark.parametrize(
    ("reply", "otherwise"),
    [(Reply.HEARD, Kind.DEADLINE), (Reply.CANCELLED, Kind.CANCELLED), (Reply.GONE, None)],
)
def test_an_exception_that_is_waiting_to_be_read_is_the_ending(reply, otherwise):
    step, exception = StepSaved(1), RunDone(Kind.AGENT_ERROR)

    assert kind_seen_past_the_deadline([step, exception], reply) is Kind.AGENT_ERROR
    assert kind_seen_past_the_deadline([step], reply) is otherwise
