"""The `crash_test` fixture kills your own agent at a chosen step, and checks that it recovers."""

from agentvisor.testing.crashes import CrashTest, Recovery

__all__ = ["CrashTest", "Recovery"]
