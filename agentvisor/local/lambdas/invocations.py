"""Functions, invocations and their results, with the limits and record shapes of AWS."""

import json
import sys
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from agentvisor.local.lambdas.context import function_arn

MAX_SYNC_BYTES = 6 * 2**20
MAX_EVENT_BYTES = 2**20
MAX_RESPONSE_BYTES = MAX_SYNC_BYTES + 100

# -P keeps the project's own files from shadowing the modules that the runtime imports.
OWN_RUNTIME = (sys.executable, "-P", "-m", "agentvisor.local.lambdas.runtime")


@dataclass(frozen=True)
class Function:
    name: str
    handler: str
    """As Lambda spells it: `package.module.function`."""
    env: Mapping[str, str]
    cwd: Path | None = None
    timeout: float = 900
    runtime: Sequence[str] = OWN_RUNTIME
    """Any client of the Runtime API. The handler is its last argument."""
    max_events: int = 16
    """Asynchronous invocations at a time. More wait in a queue."""
    max_calls: int = 4
    """Synchronous invocations at a time, counted apart so that long events cannot starve them."""
    max_event_age: float = 900
    max_idle: float = 60


@dataclass(frozen=True)
class LambdaInvocation:
    payload: bytes
    request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    received: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class LambdaResult:
    payload: bytes
    failed: bool = False

    @classmethod
    def error(cls, error_type: str, message: str) -> Self:
        body = {"errorType": error_type, "errorMessage": message}
        return cls(json.dumps(body).encode(), failed=True)


def failure_record(
    function: Function, invocation: LambdaInvocation, result: LambdaResult | None
) -> dict[str, Any]:
    """What an on-failure destination receives. There is no result if the event never ran."""
    record = {
        "version": "1.0",
        "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "requestContext": {
            "requestId": invocation.request_id,
            "functionArn": f"{function_arn(function.name)}:$LATEST",
            "condition": "RetriesExhausted" if result else "EventAgeExceeded",
            "approximateInvokeCount": 1 if result else 0,
        },
        "requestPayload": json.loads(invocation.payload),
    }
    if result is None:
        return record
    return record | {
        "responseContext": {
            "statusCode": 200,
            "executedVersion": "$LATEST",
            "functionError": "Unhandled",
        },
        "responsePayload": json.loads(result.payload),
    }
