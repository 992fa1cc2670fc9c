"""Supervises one attempt of an agent."""

from agentvisor.guest.handler import handler

__all__ = ["handler"]
