"""Hosting a Pydantic AI `Agent`, with no code in the agent."""

from typing import Any

from agentvisor.model.errors import needs_extra
from agentvisor.saves.agent import SavingAgent

with needs_extra("pydantic-ai", "Hosting a Pydantic AI agent"):
    from agentvisor.pydantic_ai.agent import PydanticAgent


def adapt(name: str, source: Any) -> SavingAgent:
    return PydanticAgent(name, source)
