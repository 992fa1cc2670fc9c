"""LangGraph's checkpointer interface, over a thread's log."""
