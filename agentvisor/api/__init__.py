"""The HTTP API, as API Gateway handlers. It never imports an agent or its framework."""
