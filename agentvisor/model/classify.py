"""From what was seen of an attempt's end to its kind."""

import signal
from typing import Literal

from agentvisor.model.attempts import Kind
from agentvisor.model.base import Frozen

_LAMBDA_TIMEOUTS = ("Sandbox.Timedout", "Sandbox.Timeout")
_LAMBDA_DEATHS = ("Runtime.OutOfMemory", "Runtime.ExitError", "Sandbox.Failure")
_LAMBDA_BAD_CODE = (
    "Runtime.ImportModuleError",
    "Runtime.UserCodeSyntaxError",
    "Runtime.HandlerNotFound",
)
WAKING = ("ResourceNotReadyException", "CodeArtifactUserPendingException")
"""What Lambda answers while it restores a function that has gone inactive."""
_NO_CAPACITY = ("TooManyRequestsException", "ZeroReservedConcurrency", *WAKING)
_REPORTED = {
    Kind.FINISHED: "the agent finished",
    Kind.PAUSED: "the agent paused",
    Kind.HANDOFF: "the agent stopped between steps, ahead of Lambda's deadline",
    Kind.AGENT_ERROR: "the agent raised an error",
    Kind.INFRASTRUCTURE: "S3 or Temporal could not be reached, or refused a request",
    Kind.CANCELLED: "the client disconnected",
    Kind.CONFLICT: "another writer committed to the thread",
    Kind.DAMAGE: "a stored object is missing or corrupt",
}


class Evidence(Frozen):
    """What the supervisor, Lambda and Temporal saw. Each fills in only its own part."""

    began: bool = True
    """The log holds this attempt's `begin`."""
    progressed: bool = False
    """A step was saved in this invocation."""
    reported: Kind | None = None
    """What the agent process said before it left."""
    cut: Literal["cancel", "budget", "deadline"] | None = None
    """Why the attempt was stopped from outside."""
    exit_code: int | None = None
    """The agent process's, negative for a signal."""
    lambda_error: str | None = None
    lambda_condition: str | None = None
    temporal_timeout: Literal["heartbeat", "run"] | None = None

    @property
    def was_throttled(self) -> bool:
        return not self.began and (self.lambda_error or self.lambda_condition) in _NO_CAPACITY


def classify(seen: Evidence) -> tuple[Kind, str]:
    """The attempt's kind, and a reason that quotes nothing of the agent's."""
    if seen.reported is not None:
        return seen.reported, _REPORTED[seen.reported]
    if seen.cut == "cancel":
        return Kind.CANCELLED, "the caller cancelled the run"
    if seen.lambda_error in _LAMBDA_BAD_CODE:
        return Kind.AGENT_ERROR, f"the guest function cannot load ({seen.lambda_error})"
    if not seen.began:
        cause = seen.lambda_error or seen.lambda_condition or "no word from it"
        return Kind.NOT_STARTED, f"the guest never began ({cause})"
    if seen.cut == "budget" or seen.temporal_timeout == "run":
        return Kind.TIMEOUT, "the run's time budget is spent"
    if seen.cut == "deadline" or seen.lambda_error in _LAMBDA_TIMEOUTS:
        if seen.progressed:
            return Kind.DEADLINE, "Lambda's deadline cut a step short"
        return Kind.TIMEOUT, "one step outlasted a whole Lambda invocation"
    if seen.exit_code is not None and seen.exit_code < 0:
        return Kind.CRASH, f"the agent process was killed by {_signal_name(-seen.exit_code)}"
    if seen.exit_code is not None:
        return Kind.AGENT_ERROR, f"the agent process exited with code {seen.exit_code}"
    if seen.lambda_error in _LAMBDA_DEATHS:
        return Kind.CRASH, f"the sandbox died ({seen.lambda_error})"
    if seen.temporal_timeout == "heartbeat":
        return Kind.INFRASTRUCTURE, "the guest's heartbeats stopped"
    return Kind.INFRASTRUCTURE, f"the guest was lost ({seen.lambda_error or 'no report came'})"


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
