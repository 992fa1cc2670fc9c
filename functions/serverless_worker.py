"""The worker, where Temporal's Serverless Workers invoke it."""

from agentvisor.temporal.worker.serverless import handler

__all__ = ["handler"]
