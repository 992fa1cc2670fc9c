"""The `crash_test` fixture kills your own agent at a chosen step, and checks that it recovers."""

from agentvisor.testing.crashes import CrashTest, Recovery
from agentvisor.testing.moves import Event, Skip, Vote

__all__ = ["CrashTest", "Event", "Recovery", "Skip", "Vote"]
