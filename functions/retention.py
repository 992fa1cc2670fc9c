"""Expires the threads that have outlived their time to live, every hour."""

from agentvisor.maintenance.handlers import retention as handler

__all__ = ["handler"]
