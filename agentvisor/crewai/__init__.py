"""Hosting a CrewAI crew or flow, with no code in it."""

from agentvisor.model.errors import needs_extra

with needs_extra("crewai", "Hosting a crew or a flow"):
    from agentvisor.crewai.agent import adapt

__all__ = ["adapt"]
