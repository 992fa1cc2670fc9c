#!/bin/sh
# Answers API Gateway's requests for streams, behind Lambda Web Adapter.
exec python3 -m agentvisor.web
