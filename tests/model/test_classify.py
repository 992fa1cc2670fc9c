import pytest

from agentvisor.guest.failure import evidence_in
from agentvisor.model.classify import Evidence, classify


@pytest.mark.parametrize(
    ("seen", "kind", "says"),
    [
        ({"reported": "finished"}, "finished", "finished"),
        ({"reported": "paused", "cut": "cancel"}, "paused", "paused"),
        ({"reported": "handoff"}, "handoff", "between steps"),
        ({"reported": "agent_error"}, "agent_error", "raised"),
        ({"reported": "infrastructure"}, "infrastructure", "S3 or Temporal"),
        ({"exit_code": -9}, "crash", "SIGKILL"),
        ({"exit_code": -11}, "crash", "SIGSEGV"),
        ({"exit_code": -40}, "crash", "signal 40"),
        ({"exit_code": 3}, "agent_error", "code 3"),
        ({"exit_code": 0}, "agent_error", "code 0"),
        ({"cut": "cancel", "began": False}, "cancelled", "cancelled"),
        ({"cut": "budget", "progressed": True}, "timeout", "budget"),
        ({"cut": "deadline", "progressed": True}, "deadline", "cut a step short"),
        ({"cut": "deadline"}, "timeout", "outlasted"),
        ({"temporal_timeout": "heartbeat"}, "infrastructure", "heartbeats"),
        ({"temporal_timeout": "heartbeat", "began": False}, "not_started", "never began"),
        ({"temporal_timeout": "run"}, "timeout", "budget"),
    ],
)
def test_what_the_supervisor_and_temporal_saw(seen, kind, says):
    classified, reason = classify(Evidence(**seen))
    assert classified == kind
    assert says in reason


@pytest.mark.parametrize(
    ("condition", "error_type", "began", "progressed", "kind"),
    [
        ("RetriesExhausted", "Runtime.OutOfMemory", True, True, "crash"),
        ("RetriesExhausted", "Runtime.ExitError", True, False, "crash"),
        ("RetriesExhausted", "Runtime.ExitError", False, False, "not_started"),
        ("RetriesExhausted", "Sandbox.Timedout", True, True, "deadline"),
        ("RetriesExhausted", "Sandbox.Timedout", True, False, "timeout"),
        ("RetriesExhausted", "Sandbox.Timedout", False, False, "not_started"),
        ("RetriesExhausted", "Runtime.ImportModuleError", False, False, "agent_error"),
        ("RetriesExhausted", "Runtime.UserCodeSyntaxError", False, False, "agent_error"),
        ("RetriesExhausted", "Runtime.HandlerNotFound", False, False, "agent_error"),
        ("RetriesExhausted", "KeyError", False, False, "not_started"),
        ("RetriesExhausted", "MemoryError", True, True, "infrastructure"),
        ("EventAgeExceeded", None, False, False, "not_started"),
        ("EventAgeExceeded", "Runtime.OutOfMemory", True, False, "crash"),
        ("ZeroReservedConcurrency", None, False, False, "not_started"),
    ],
)
def test_lambdas_failure_records(condition, error_type, began, progressed, kind):
    record = {"requestContext": {"condition": condition}}
    if error_type:
        record["responsePayload"] = {"errorType": error_type, "errorMessage": "private"}
    evidence = evidence_in(record).evolve(began=began, progressed=progressed)
    assert classify(evidence)[0] == kind
    assert "private" not in evidence.model_dump_json()
