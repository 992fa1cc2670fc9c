"""The LangGraph adapter."""

from agentvisor.langgraph.checkpointer import AgentVisorCheckpointer

__all__ = ["AgentVisorCheckpointer"]
