"""What a handler is given beside its event."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

Handler = Callable[[Any, Any], Any]

ACCOUNT = "000000000000"
MEMORY_MB = 1024  # reported to handlers, not enforced


def function_arn(name: str) -> str:
    return f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:{name}"


@dataclass(frozen=True)
class Context:
    function_name: str
    aws_request_id: str
    deadline_ms: int
    memory_limit_in_mb: int = MEMORY_MB
    function_version: str = "$LATEST"

    @classmethod
    def starting_now(cls, function_name: str, timeout: float) -> Self:
        return cls(function_name, str(uuid.uuid4()), int((time.time() + timeout) * 1000))

    @property
    def invoked_function_arn(self) -> str:
        return function_arn(self.function_name)

    def get_remaining_time_in_millis(self) -> int:
        return max(0, self.deadline_ms - int(time.time() * 1000))
