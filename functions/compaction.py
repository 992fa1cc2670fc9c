"""Folds and collects the threads that are due, every hour."""

from agentvisor.maintenance.handlers import compaction as handler

__all__ = ["handler"]
