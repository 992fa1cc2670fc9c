"""The LangGraph adapter."""

from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer

__all__ = ["AgentVisorCheckpointer"]
