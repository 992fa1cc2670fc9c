"""Hosting a Strands `Agent`, `Graph` or `Swarm`, with no code in the agent."""

from typing import Any

from agentvisor.model.errors import needs_extra
from agentvisor.saves.agent import SavingAgent

with needs_extra("strands", "Hosting a Strands agent"):
    from strands.multiagent.base import MultiAgentBase

    from agentvisor.strands.agent import StrandsAgent
    from agentvisor.strands.team import StrandsTeam


def adapt(name: str, source: Any) -> SavingAgent:
    return (StrandsTeam if isinstance(source, MultiAgentBase) else StrandsAgent)(name, source)
