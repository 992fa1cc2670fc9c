"""The HTTP API, through one `agentvisor dev` that all of these tests share."""
