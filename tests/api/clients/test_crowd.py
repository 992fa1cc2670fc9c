"""Fifty clients at once, each on a thread of its own."""

import asyncio
import uuid

import httpx
import pytest
from langgraph_sdk import get_client
from langgraph_sdk.errors import APIStatusError

from tests.api.streaming import data_of, logs

pytestmark = pytest.mark.slow

CLIENTS = 50


async def patiently(call):
    """A busy machine may answer 503 or 504, and then a client is right to try again."""
    while True:
        try:
            return await call()
        except APIStatusError as error:
            if error.status_code not in (503, 504):
                raise
        except httpx.TransportError as error:
            if "reconnection attempts" not in str(error):  # its own rejoining has given up
                raise
        await asyncio.sleep(2)


async def use(client, thread_id, name):
    async def stream():
        parts = client.runs.stream(
            thread_id,
            "echo",
            input={"log": [name]},
            stream_mode=["values", "custom"],
            headers={"Idempotency-Key": "the same for all"},
        )
        return [part async for part in parts]

    fields = {"thread_id": thread_id, "metadata": {"name": name}, "if_exists": "do_nothing"}
    await patiently(lambda: client.threads.create(**fields))
    parts = await patiently(stream)
    thread = await patiently(lambda: client.threads.get(thread_id))
    [run] = await patiently(lambda: client.runs.list(thread_id))

    assert run["status"] == "success", run["attempts"]
    assert run["kwargs"]["input"] == {"log": [name]}
    assert set(data_of(parts, "custom")) == {name}
    assert logs(parts) == [[name], [name, thread_id]]
    assert (thread["values"], thread["metadata"]["name"]) == ({"log": [name, thread_id]}, name)


@pytest.mark.timeout(600)
async def test_no_thread_ever_holds_anothers_data(stack):
    async with (
        get_client(url=stack.url, api_key=None, timeout=300) as client,
        asyncio.TaskGroup() as crowd,
    ):
        for number in range(CLIENTS):
            crowd.create_task(use(client, str(uuid.uuid4()), f"client {number}"))
