"""The LangGraph adapter."""

from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer
from agentvisor.langgraph.store.store import AgentVisorStore

__all__ = ["AgentVisorCheckpointer", "AgentVisorStore"]
