"""`python -m agentvisor.web`: the api function, as Lambda Web Adapter runs it."""

import os
import threading

from agentvisor.api.handler import handler
from agentvisor.web.adapter import Adapted
from agentvisor.web.server import Server

with Server(Adapted(handler), int(os.environ.get("AWS_LWA_PORT", "8080"))):
    threading.Event().wait()
