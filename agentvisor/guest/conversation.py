"""Listening to an agent process, and lending it the supervisor's way to the pointer."""

import time

from agentvisor.guest.messages import (
    Exited,
    PointerReply,
    Publish,
    QueryDone,
    ReadPointer,
    RunDone,
    StepSaved,
)
from agentvisor.guest.processes import Child
from agentvisor.model.errors import AgentVisorError
from agentvisor.storage.log.log import Pointers


def listen(
    child: Child, pointers: Pointers | None, until: float
) -> StepSaved | RunDone | QueryDone | Exited | None:
    """The child's next piece of news, or None once the monotonic clock reaches `until`."""
    while True:
        match message := child.receive(until - time.monotonic()):
            case Publish(proposal):
                assert pointers is not None
                pointers.publish(proposal)
            case ReadPointer():
                assert pointers is not None
                try:
                    child.send(PointerReply(pointers.read()))
                except AgentVisorError as error:
                    child.send(PointerReply(None, str(error)))
            case _:
                return message
        if time.monotonic() >= until:
            return None
