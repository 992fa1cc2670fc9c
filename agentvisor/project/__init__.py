"""A user's project, as its `langgraph.json` declares it."""
