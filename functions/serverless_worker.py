"""The worker, where Temporal's Serverless Workers invoke it."""

from agentvisor.control.serverless import handler

__all__ = ["handler"]
