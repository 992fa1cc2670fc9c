from collections import defaultdict
from functools import partial

from tests.peer.scenarios.runs import EMPTY
from tests.peer.scenarios.threads import UNKNOWN

HELLO = {"messages": [{"role": "user", "content": "hello"}]}


def state_modes(c):
    c.runs.stream(None, "steps", input=EMPTY)
    for mode in (["updates", "custom"], "tasks", "checkpoints", "debug"):
        c.runs.stream(c.thread(), "steps", input=EMPTY, stream_mode=mode)


def message_modes(c):
    for mode in ("messages-tuple", "messages", "values"):
        c.runs.stream(c.thread(), "chat", input=HELLO, stream_mode=mode)


def callback_events(c):
    by_kind = defaultdict(list)
    for part in c.quiet.runs.stream(c.thread(), "chat", input=HELLO, stream_mode="events"):
        if part.event == "events":
            by_kind[f"{part.data['event']} of {part.data['name']}"].append(part.data)
    c.note("runs.stream", by_kind.copy)


def streamed_pauses(c):
    both = {"input": EMPTY, "stream_mode": ["values", "updates"]}
    c.runs.stream(c.thread(), "ask", **both)
    c.runs.stream(c.thread(), "nested", stream_subgraphs=True, **both)
    c.runs.stream(c.thread(), "steps", interrupt_before=["two"], **both)


def streamed_failure(c):
    c.runs.stream(c.thread(), "fails", input=EMPTY)


def rejoined_run(c):
    thread_id, run_id = c.busy_thread(stream_mode=["values", "updates"], stream_resumable=True)
    c.open_gate(thread_id)
    c.runs.join_stream(thread_id, run_id, last_event_id="-1")
    first = next(c.quiet.runs.join_stream(thread_id, run_id, last_event_id="-1"))
    c.runs.join_stream(thread_id, run_id, last_event_id=first.id, stream_mode="updates")


def stream_of_an_unknown_run(c):
    c.runs.join_stream(c.thread(), UNKNOWN)


def stream_of_a_thread(c):
    thread_id = c.thread()
    for _ in range(2):
        run = c.quiet.runs.create(thread_id, "steps", input=EMPTY, stream_resumable=True)
        c.quiet.runs.join(thread_id, run["run_id"])
    for mode in ("run_modes", "lifecycle"):
        # The peer reads the modes from a parameter that its Python client does not send.
        stream = c.quiet.threads.join_stream(
            thread_id, stream_mode=mode, last_event_id="-", params={"stream_modes": mode}
        )
        c.note("threads.join_stream", partial(_through, stream, run["run_id"]))


def _through(stream, run_id):
    for part in stream:
        yield part
        if part.data == {"status": "run_done", "run_id": run_id}:
            return
