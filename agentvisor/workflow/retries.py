"""How the workflows retry their activities."""

from datetime import timedelta

from temporalio.common import RetryPolicy

UNTIL_IT_WORKS = RetryPolicy(
    initial_interval=timedelta(milliseconds=250), maximum_interval=timedelta(seconds=5)
)
"""Nobody wakes a worker for a retry, so the longest interval is less than a worker's idle time."""

BACKING_OFF = RetryPolicy(
    initial_interval=timedelta(seconds=1), maximum_interval=timedelta(minutes=10)
)
"""For a job that no caller waits for."""

JOB_TIMEOUT = timedelta(seconds=45)
