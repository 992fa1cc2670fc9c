"""With Temporal or S3 down, the answer is 503 and not a hang."""

import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.api.client import refusal
from tests.support.front import front_door

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("down", ["Temporal", "s3://"])
def test_an_outage_is_a_503_that_says_when_to_try_again(stack, paused, down):
    run = {"assistant_id": "ask"}
    calls = [
        ("POST", "/threads", {}),
        ("POST", "/threads/search", {"ids": [paused.id]}),
        ("GET", paused.path, None),
        ("GET", f"{paused.path}/runs", None),
        ("POST", f"{paused.path}/approve", True),
        ("POST", f"{paused.path}/runs/stream", run),
        ("POST", "/runs/wait", run),
    ]
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{dead.getsockname()[1]}"
        if down == "Temporal":
            dead.listen()  # and never answer
            env = {"TEMPORAL_ADDRESS": address}
        else:
            env = {
                "AGENTVISOR_STORAGE_URL": "s3://gone",
                "AWS_ENDPOINT_URL_S3": f"http://{address}",
            }
        with front_door(stack, env) as url, ThreadPoolExecutor(len(calls)) as pool:
            sent = [
                pool.submit(httpx.request, method, url + path, json=body, timeout=60)
                for method, path, body in calls
            ]
            for response in (each.result() for each in sent):
                assert down in refusal(response, 503)
                assert response.headers["Retry-After"]
