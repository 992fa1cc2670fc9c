"""Another front door to a running stack: the process that Lambda Web Adapter calls on AWS."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.processes import Child
from agentvisor.model.settings import variable_for
from tests.support import is_alive, wait_for
from tests.support.stack import DevStack

BUFFERED = {variable_for("streaming.enabled"): "false"}


@contextmanager
def front_door(stack: DevStack, env: dict[str, str]) -> Iterator[str]:
    [port] = free_ports(1)
    own = {
        "AWS_LWA_PORT": str(port),
        variable_for("auth.mode"): "none",
        variable_for("telemetry.enabled"): "false",
    }
    variables = os.environ | stack.extra_env | stack.env | own | env
    server = Child([sys.executable, "-m", "agentvisor.api"], variables)
    url = f"http://{LOOPBACK}:{port}"

    def is_ready() -> bool:
        assert is_alive(server.pid)
        try:
            return httpx.get(f"{url}/ok", trust_env=False).is_success
        except httpx.TransportError:
            return False

    try:
        wait_for(is_ready, what="the front door")
        yield url
    finally:
        server.kill()


def limit_invocations(http: httpx.Client, seconds: float) -> list[str]:
    """Give each request the deadline that the adapter would, and return their paths as they go."""
    paths = []

    def stamp(request: httpx.Request) -> None:
        deadline = (time.time() + seconds) * 1000
        request.headers["x-amzn-lambda-context"] = json.dumps({"deadline": deadline})
        paths.append(request.url.path)

    http.event_hooks = {"request": [stamp]}
    return paths
