"""Agents on Pydantic AI and the OpenAI Agents SDK, whose turns are replayed from their steps."""
