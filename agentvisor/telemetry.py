"""Structured logs and CloudWatch metrics, both as JSON lines on standard output.

Modules log with `logging.getLogger(__name__)` and report with `measure`. Until a function's entry
point calls `start`, the first is plain logging and the second does nothing, so a user's own process
stays quiet and never loads Powertools.
"""

import functools
import json
import logging
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from agentvisor.environment import load_settings
from agentvisor.model.errors import ConfigError, DamageError, UnavailableError
from agentvisor.model.metrics import KIND_DIMENSION, NAMESPACE, STACK_DIMENSION, Metric
from agentvisor.model.settings import Settings

T = TypeVar("T")
Handler = Callable[[Any, Any], T]

_LOGGERS = ("agentvisor", "temporalio")
# These speak only of servers, settings and object names. Any other error may quote its input.
_QUOTABLE = (ConfigError, DamageError, UnavailableError)

_ids: ContextVar[Mapping[str, object]] = ContextVar("ids")
_stack: str | None = None


def start(function: str, settings: Settings) -> None:
    """From now on this process writes JSON logs and metrics, unless they are turned off."""
    global _stack
    if not settings.telemetry.enabled:
        return
    from aws_lambda_powertools.logging.formatter import LambdaPowertoolsFormatter

    _stack = settings.temporal.task_queue
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(
        LambdaPowertoolsFormatter(
            utc=True, use_rfc3339=True, service="agentvisor", function=function
        )
    )
    handler.addFilter(_label_and_redact)
    for name in _LOGGERS:
        logging.getLogger(name).handlers = [handler]
        logging.getLogger(name).propagate = False
    logging.getLogger("agentvisor").setLevel(settings.telemetry.log_level)
    logging.getLogger("temporalio").setLevel(logging.WARNING)


def observed(function: str) -> Callable[[Handler[T]], Handler[T]]:
    """Decorate a Lambda handler: telemetry starts with it, and logs carry its request id."""

    def decorate(handler: Handler[T]) -> Handler[T]:
        start_once = functools.cache(lambda: start(function, load_settings()))

        @functools.wraps(handler)
        def invoke(event: Any, context: Any) -> T:
            start_once()
            with about(request_id=getattr(context, "aws_request_id", None)):
                return handler(event, context)

        return invoke

    return decorate


@contextmanager
def about(**ids: object) -> Iterator[None]:
    """Label each log and metric written inside with `thread_id`, `run_id`, `attempt` and so on."""
    token = _ids.set({**_ids.get({}), **ids})
    try:
        yield
    finally:
        _ids.reset(token)


def measure(values: Mapping[Metric, float], *, kind: str | None = None) -> None:
    """Write at once, in CloudWatch's embedded metric format, so that a crash loses none."""
    if _stack is None:
        return
    from aws_lambda_powertools.metrics.provider.cloudwatch_emf.cloudwatch import (
        AmazonCloudWatchEMFProvider,
    )

    batch = AmazonCloudWatchEMFProvider(namespace=NAMESPACE)
    batch.service = ""  # or POWERTOOLS_SERVICE_NAME would add a dimension that alarms lack
    batch.add_dimension(STACK_DIMENSION, _stack)
    if kind:
        batch.add_dimension(KIND_DIMENSION, kind)
    for metric, value in values.items():
        batch.add_metric(metric, metric.unit, value)
    line = {**_ids.get({}), **batch.serialize_metric_set()}
    sys.stdout.write(json.dumps(line, separators=(",", ":")) + "\n")
    sys.stdout.flush()


def _label_and_redact(record: logging.LogRecord) -> bool:
    """An error is logged as its type and where it was raised. Its text could be content."""
    vars(record).update(_ids.get({}))
    if isinstance(record.args, tuple):
        record.args = tuple(_told(a) if isinstance(a, BaseException) else a for a in record.args)
    if record.exc_info and (error := record.exc_info[1]):
        frames = traceback.extract_tb(error.__traceback__)
        record.error = _told(error)
        record.frames = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
    record.exc_info = record.exc_text = None
    return True


def _told(error: BaseException) -> str:
    name = type(error).__name__
    return f"{name}: {error}" if isinstance(error, _QUOTABLE) else name
