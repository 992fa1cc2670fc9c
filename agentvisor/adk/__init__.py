"""Google ADK: a session service on the Thread State API, and hosting for an agent or an `App`."""

from agentvisor.model.errors import needs_extra

with needs_extra("adk", "Google ADK"):
    from agentvisor.adk.agent import AdkAgent as adapt
    from agentvisor.adk.sessions import AgentVisorSessionService

__all__ = ["AgentVisorSessionService", "adapt"]
