"""Polls Temporal while there is work, then exits."""

from agentvisor.control.handler import handler

__all__ = ["handler"]
