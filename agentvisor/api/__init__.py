"""The HTTP API, as one ASGI app. It never imports an agent or its framework."""
