"""What the log and the metrics are told of attempts, and by Temporal's core."""

import logging
from functools import cache

from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig

from agentvisor import telemetry
from agentvisor.model.attempts import Kind
from agentvisor.model.metrics import Metric
from agentvisor.model.runs import RunRecord, RunStatus

_RESTARTED = (Kind.CRASH, Kind.INFRASTRUCTURE, Kind.DEADLINE, Kind.NOT_STARTED)

logger = logging.getLogger(__name__)


def report_attempt(thread_id: str, record: RunRecord) -> None:
    """By whoever stored the record: the worker, for an attempt that died and cannot."""
    attempt = record.attempts[-1]
    is_exhausted = record.status is RunStatus.ERROR and attempt.kind in _RESTARTED
    with telemetry.about(thread_id=thread_id, run_id=record.run_id, attempt=attempt.number):
        outcome = {"kind": attempt.kind, "reason": attempt.reason, "run_status": record.status}
        logger.info("attempt ended", extra=outcome)
        telemetry.measure({Metric.ATTEMPTS: 1}, kind=attempt.kind)
        if is_exhausted:
            telemetry.measure({Metric.RESTARTS_EXHAUSTED: 1})


@cache
def forward_core_logs() -> None:
    """Temporal's Rust core would print task tokens among its fields. Call before connecting."""
    forwarding = LogForwardingConfig(
        logging.getLogger("temporalio"),
        append_target_to_name=False,
        append_log_fields_to_message=False,
    )
    config = TelemetryConfig(logging=LoggingConfig(LoggingConfig.default.filter, forwarding))
    Runtime.set_default(Runtime(telemetry=config), error_if_already_set=False)
