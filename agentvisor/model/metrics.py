"""The CloudWatch metrics, by the names that alarms and the dashboard use."""

from enum import StrEnum

NAMESPACE = "AgentVisor"
STACK_DIMENSION = "Stack"
"""Every metric has it. Its value is `temporal.task_queue`."""
KIND_DIMENSION = "Kind"
"""`Attempts` alone has it too. Its value is an attempt's `Kind`."""

NEAR_LIMIT_SHARE = 0.8


class Metric(StrEnum):
    ATTEMPTS = "Attempts"
    RESTARTS_EXHAUSTED = "RestartsExhausted"
    COMMIT_LATENCY = "CommitLatency"
    CHECKPOINT_BYTES = "CheckpointBytes"
    STATES_NEAR_LIMIT = "StatesNearLimit"
    WORKER_BACKLOG = "WorkerBacklog"
    THREADS_COMPACTED = "ThreadsCompacted"
    THREADS_EXPIRED = "ThreadsExpired"
    BYTES_FREED = "BytesFreed"
    MAINTENANCE_FAILURES = "MaintenanceFailures"

    @property
    def unit(self) -> str:
        if self is Metric.COMMIT_LATENCY:
            return "Milliseconds"
        return "Bytes" if self in (Metric.CHECKPOINT_BYTES, Metric.BYTES_FREED) else "Count"
