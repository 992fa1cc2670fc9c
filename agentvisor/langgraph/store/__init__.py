"""LangGraph's store interface over the long-term store."""
