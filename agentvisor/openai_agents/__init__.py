"""Hosting an `Agent` of the OpenAI Agents SDK, with no code in the agent."""

from typing import Any

from agentvisor.model.errors import needs_extra
from agentvisor.saves.agent import SavingAgent

with needs_extra("openai-agents", "Hosting an agent of the OpenAI Agents SDK"):
    from agentvisor.openai_agents.agent import OpenAIAgent


def adapt(name: str, source: Any) -> SavingAgent:
    return OpenAIAgent(name, source)
