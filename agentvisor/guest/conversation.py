"""Listening to an agent process, and serving its requests for the pointer and the API."""

import time

from agentvisor.guest.api_relay import ApiRelay
from agentvisor.guest.messages import (
    ApiAnswer,
    ApiCall,
    Exited,
    Libraries,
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

_NO_USER = "a client with no URL works only during a run, and not while state is read or edited"


def listen(
    child: Child, pointers: Pointers | None, until: float, relay: ApiRelay | None = None
) -> Libraries | StepSaved | RunDone | QueryDone | Exited | None:
    """The child's next report, or None once the monotonic clock reaches `until`."""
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
            case ApiCall() if relay:
                relay.start(message)
            case ApiCall(number):
                child.send(ApiAnswer(number, problem=_NO_USER))
            case _:
                return message
        if time.monotonic() >= until:
            return None
