"""How the workflows retry their activities."""

from datetime import timedelta

from temporalio.common import RetryPolicy

from agentvisor.workflow.messages import GUEST_LOST

UNTIL_IT_WORKS = RetryPolicy(
    initial_interval=timedelta(milliseconds=250), maximum_interval=timedelta(seconds=5)
)
"""Nobody wakes a worker for a retry, so the longest interval is less than a worker's idle time."""

UNTIL_A_GUEST_BEGINS = RetryPolicy(
    initial_interval=timedelta(milliseconds=1),
    backoff_coefficient=1,
    non_retryable_error_types=[GUEST_LOST],
)
"""For `dispatch`, which goes on waiting after a timeout only if its attempt has yet to begin."""

BACKING_OFF = RetryPolicy(
    initial_interval=timedelta(seconds=1), maximum_interval=timedelta(minutes=10)
)
"""For a job that no caller waits for."""

JOB_TIMEOUT = timedelta(seconds=45)
TASK_TIMEOUT = timedelta(seconds=5)
"""Temporal hands a task out again this long after a worker has stopped while holding it."""
