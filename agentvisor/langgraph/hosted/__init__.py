"""Running and inspecting a user's graph in the agent process."""
