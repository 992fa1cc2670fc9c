"""The guest's on-failure destination: tells Temporal of a guest that died without a word."""

from agentvisor.guest.failure import handler

__all__ = ["handler"]
