"""`agentvisor demo`: a bank's overnight job survives a kill, a long pause and a full restart."""
