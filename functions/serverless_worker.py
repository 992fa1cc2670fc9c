"""The worker, where Temporal's Serverless Workers invoke it."""

from agentvisor.worker.serverless import handler

__all__ = ["handler"]
