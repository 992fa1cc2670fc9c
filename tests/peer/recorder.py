"""An SDK client that notes every reply."""

import time
from collections.abc import Iterator
from functools import partial

import httpx
from langgraph_sdk import get_sync_client

from tests.support import wait_for

RESOURCES = ("threads", "runs", "assistants", "crons", "store")


class Recorder:
    """`threads.get(...)` and its kin are noted, as is a refusal. Calls through `quiet` are not."""

    def __init__(self, server, name, notes=None, headers=None):
        self.server, self.name = server, name
        self.mine = {"scenario": name}
        """Metadata that keeps this scenario's searches apart from the others'."""
        self.notes = [] if notes is None else notes
        self.quiet = get_sync_client(url=server.url, api_key=None, headers=headers, timeout=90)

    def __getattr__(self, resource):
        return _Resource(self, resource)

    def note(self, label, call):
        """What `call` gives: a reply, the events of a stream, or the status of a refusal."""
        try:
            reply = call()
            if isinstance(reply, Iterator):
                reply = [{part.event: part.data} for part in reply]
        except httpx.HTTPStatusError as error:
            reply = error.response.status_code
        self.notes.append((label, reply))
        return reply

    def as_user(self, name):
        return Recorder(self.server, self.name, self.notes, {"Authorization": f"Bearer {name}"})

    def thread(self, agent=None, input=None, **fields):
        """The id of a new thread, on which `agent` has run."""
        thread_id = self.quiet.threads.create(metadata=self.mine)["thread_id"]
        if agent:
            input = {"log": []} if input is None else input
            self.quiet.runs.wait(thread_id, agent, input=input, raise_error=False, **fields)
        return thread_id

    def busy_thread(self, **fields):
        """A thread and its run, which waits in a node until `open_gate`."""
        thread_id = self.thread()
        run = self.quiet.runs.create(thread_id, "gated", input={"gate": thread_id}, **fields)
        wait_for((self.server.project / f"{thread_id}.reached").exists)
        return thread_id, run["run_id"]

    def open_gate(self, thread_id):
        (self.server.project / thread_id).touch()

    def until(self, condition):
        """Asks less often than `wait_for`, since each question is a request."""
        return wait_for(lambda: condition() or time.sleep(0.2), timeout=45)

    def until_idle(self, thread_id):
        self.until(lambda: self.quiet.threads.get(thread_id)["status"] != "busy")


class _Resource:
    def __init__(self, recorder, name):
        self._recorder, self._name = recorder, name

    def __getattr__(self, method):
        return partial(self._call, method)

    def _call(self, method, *arguments, **options):
        call = getattr(getattr(self._recorder.quiet, self._name), method)
        return self._recorder.note(f"{self._name}.{method}", partial(call, *arguments, **options))
