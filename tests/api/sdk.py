"""LangGraph's own clients, unchanged, behind one blocking face so that a test can take either."""

import asyncio
import inspect
from contextlib import contextmanager

from langgraph_sdk import get_client, get_sync_client

from tests.support import wait_for


class _Blocking:
    def __init__(self, target, runner):
        self._target, self._runner = target, runner

    def __getattr__(self, name):
        found = getattr(self._target, name)
        if inspect.iscoroutinefunction(found):
            return lambda *args, **kwargs: self._runner.run(found(*args, **kwargs))
        return _Blocking(found, self._runner)


@contextmanager
def connect(url, flavour):
    if flavour == "sync":
        with get_sync_client(url=url, api_key=None) as client:
            yield client
        return
    with asyncio.Runner() as runner:
        client = get_client(url=url, api_key=None)
        yield _Blocking(client, runner)
        runner.run(client.aclose())


def run(client, thread_id, agent, **fields):
    run_id = client.runs.create(thread_id, agent, **fields)["run_id"]
    wait_for(lambda: client.runs.get(thread_id, run_id)["status"] == "success", what="the run")
    return client.threads.get(thread_id)
