"""Polls Temporal while there is work, then exits."""

from functions.cold_start import without_collection

with without_collection():
    from agentvisor.worker.handler import handler

__all__ = ["handler"]
