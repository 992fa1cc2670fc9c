"""A package beside `langgraph.json`, importable because of its `dependencies`."""
