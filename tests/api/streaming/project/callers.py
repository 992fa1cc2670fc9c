"""Agents that call the stack that hosts them."""

import asyncio

from agents import in_turn
from langgraph_sdk import get_client, get_sync_client
from langgraph_sdk.errors import NotFoundError

client = get_client()


async def follow_up(state, config):
    thread_id = config["configurable"]["thread_id"]
    await client.runs.create(thread_id, "steps", input={"log": ["later"]}, after_seconds=1)
    return {"log": ["scheduled"]}


async def delegate(state):
    async def stream():
        parts = client.runs.stream(None, "steps", input={"log": []}, stream_mode="custom")
        return [part.data async for part in parts if part.event == "custom"]

    waits = (client.runs.wait(None, "steps", input={"log": [n]}) for n in range(2))
    return {"log": await asyncio.gather(*waits, stream())}


def look_up(thread_id):
    try:
        return get_sync_client().threads.get(thread_id)["thread_id"]
    except NotFoundError:
        return "not found"


follows_up, delegates = in_turn(follow_up=follow_up), in_turn(delegate=delegate)
