"""Answers API Gateway's requests."""

from agentvisor.api.handler import handler

__all__ = ["handler"]
