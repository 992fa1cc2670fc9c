"""How long a token takes to reach a client, and what streaming costs a run."""

import json
import statistics
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from langgraph_sdk import get_sync_client
from langgraph_sdk.client import SyncLangGraphClient

from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table
from tests.support.servers import fresh_s3_url
from tests.support.stack import DevStack

ROUNDS = 10
MODES = ["values", "messages-tuple"]


def run(lab: Lab) -> Iterator[Table | Measure]:
    folder = lab.folder()
    graph = f"{Path(__file__).with_name('talker.py')}:graph"
    (folder / "langgraph.json").write_text(json.dumps({"graphs": {"talker": graph}}))
    env = {"AWS_ENDPOINT_URL_S3": lab.minio, "AGENTVISOR_STORAGE_URL": fresh_s3_url()}
    stack = DevStack(folder, folder / "data", env).start()
    delays, streamed, silent = [], [], []
    try:
        with get_sync_client(url=stack.url, api_key=None) as client:
            _streamed(client, [])  # to warm the guest
            for _ in range(lab.scaled(ROUNDS)):
                streamed.append(_streamed(client, delays))
                silent.append(_silent(client))
    finally:
        stack.stop()
    percentiles = statistics.quantiles(delays, n=100)
    with_events, without = statistics.median(streamed), statistics.median(silent)
    figures = (
        str(len(delays)),
        *(f"{percentiles[p - 1] * 1000:.0f} ms" for p in (50, 95, 99)),
        *(f"{seconds:.2f} s" for seconds in (with_events, without)),
    )
    yield Table("streaming", ("Tokens", "p50", "p95", "p99", "Streamed", "Not streamed"), [figures])
    yield Measure("a token's delay, p95", percentiles[94] * 1000, " ms", 300)
    yield Measure("a run, streamed over not", with_events / without, "x", 1.1)


def _streamed(client: SyncLangGraphClient, delays: list[float]) -> float:
    """Each token's text is the time at which the model made it."""
    thread_id, heard = client.threads.create()["thread_id"], ""
    for part in client.runs.stream(thread_id, "talker", input={"messages": []}, stream_mode=MODES):
        if part.event == "messages" and (text := part.data[0]["content"]):
            delays.append(time.time() - float(text))
            heard += text
    said = client.threads.get(thread_id)["values"]["messages"]
    if heard != "".join(message["content"] for message in said):
        raise AssertionError("the stream's tokens are not the run's")
    return _duration(client, thread_id)


def _silent(client: SyncLangGraphClient) -> float:
    thread_id = client.threads.create()["thread_id"]
    client.runs.wait(thread_id, "talker", input={"messages": []})
    return _duration(client, thread_id)


def _duration(client: SyncLangGraphClient, thread_id: str) -> float:
    """By the server's clock, since a client that waits is slower to hear of the end."""
    [run] = client.runs.list(thread_id)
    if run["status"] != "success":
        raise AssertionError(f"the run ended as {run['status']}")
    start, end = (datetime.fromisoformat(str(run[name])) for name in ("created_at", "updated_at"))
    return (end - start).total_seconds()
