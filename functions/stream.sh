#!/bin/sh
# Answers API Gateway's requests behind Lambda Web Adapter, which can stream a response.
# The adapter replaces the runtime's own start-up, which is what puts layers on the path.
PYTHONPATH=/opt/python exec python3 -m agentvisor.api
