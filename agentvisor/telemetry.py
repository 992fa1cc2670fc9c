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
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple, TextIO, TypeVar

from agentvisor import tracing
from agentvisor.environment import load_settings
from agentvisor.model.errors import ConfigError, DamageError, UnavailableError
from agentvisor.model.metrics import KIND_DIMENSION, NAMESPACE, STACK_DIMENSION, Metric
from agentvisor.model.settings import Settings

T = TypeVar("T")
Handler = Callable[[Any, Any], T]

_LOGGERS = ("agentvisor", "temporalio")
# These speak only of servers, settings and object names. Any other error may quote its input.
_QUOTABLE = (ConfigError, DamageError, UnavailableError)


class _Sink(NamedTuple):
    stack: str
    stream: TextIO
    """Standard output as it was at the start. An agent may redirect it to capture a tool's."""


logger = logging.getLogger(__name__)
_sink: _Sink | None = None
_process_ids: dict[str, object] = {}
_ids: ContextVar[Mapping[str, object]] = ContextVar("ids")


def start(function: str, settings: Settings) -> None:
    """From now on this process writes JSON logs and metrics, unless they are turned off."""
    global _sink
    if not settings.telemetry.enabled:
        return
    from aws_lambda_powertools.logging.formatter import LambdaPowertoolsFormatter

    _sink = _Sink(settings.temporal.task_queue, sys.stdout)
    handler = logging.StreamHandler(_sink.stream)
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
                try:
                    return handler(event, context)
                except Exception as error:
                    if _sink is None or isinstance(error, _QUOTABLE):
                        raise
                    logger.exception("an invocation failed")
                    # Lambda logs the text of whatever escapes. Its callers go by the type's name.
                    namesake = type(type(error).__name__, (Exception,), {})
                    raise namesake("the function's log says where it was raised") from None
                finally:
                    tracing.flush()  # Lambda freezes the process as this returns

        return invoke

    return decorate


@contextmanager
def about(**ids: object) -> Iterator[None]:
    """Label each log and metric written inside with `thread_id`, `run_id`, `attempt` and so on."""
    token = _ids.set({**_labels(), **ids})
    try:
        yield
    finally:
        _ids.reset(token)


def about_process(**ids: object) -> None:
    """Like `about`, for every thread of a process that serves one attempt and ends."""
    _process_ids.update(ids)


def measure(values: Mapping[Metric, float], *, kind: str | None = None) -> None:
    """Write at once, in CloudWatch's embedded metric format, so that a crash loses none."""
    if _sink is None:
        return
    from aws_lambda_powertools.metrics.provider.cloudwatch_emf.cloudwatch import (
        AmazonCloudWatchEMFProvider,
    )

    batch = AmazonCloudWatchEMFProvider(namespace=NAMESPACE)
    batch.service = ""  # or POWERTOOLS_SERVICE_NAME would add a dimension that alarms lack
    batch.add_dimension(STACK_DIMENSION, _sink.stack)
    if kind:
        batch.add_dimension(KIND_DIMENSION, kind)
    for metric, value in values.items():
        batch.add_metric(metric, metric.unit, value)
    line = {**_labels(), **batch.serialize_metric_set()}
    with suppress(OSError, ValueError):  # a closed stream must not fail a commit that has happened
        _sink.stream.write(json.dumps(line, separators=(",", ":")) + "\n")
        _sink.stream.flush()


def _labels() -> dict[str, object]:
    return {**_process_ids, **_ids.get({})}


def _label_and_redact(record: logging.LogRecord) -> bool:
    """An error is logged as its type and where it was raised. Its text could be content."""
    vars(record).update(_labels())
    vars(record).pop("temporal_log", None)  # the fields of a line from Temporal's core
    if isinstance(record.args, tuple):
        record.args = tuple(map(_told, record.args))
    if record.exc_info and (error := record.exc_info[1]):
        frames = traceback.extract_tb(error.__traceback__)
        record.error = _told(error)
        record.frames = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
    record.exc_info = record.exc_text = None
    return True


def _told(value: object) -> object:
    if isinstance(value, _QUOTABLE):
        return f"{type(value).__name__}: {value}"
    # Temporal's SDK logs task tokens as bytes.
    return type(value).__name__ if isinstance(value, BaseException | bytes) else value
