"""A server that plays an agent's model, by OpenAI's protocol, and its tools. It takes no time."""

import json
import secrets
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from agentvisor.local.ports import LOOPBACK
from benchmarks.agents.conversations import Message

_CHUNK = 16
"""Characters in each piece of a streamed answer."""


class ScriptedModel(ThreadingHTTPServer):
    """Each request gets the next of `replies`, so it serves one turn at a time."""

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.replies: deque[Message] = deque()


@contextmanager
def scripted_model() -> Iterator[ScriptedModel]:
    with ScriptedModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.replies.popleft()
        if self.path == "/tool":
            self._send("text/plain; charset=utf-8", reply["content"])
        elif request.get("stream"):
            events = [*map(json.dumps, _chunks(reply)), "[DONE]"]
            self._send("text/event-stream", "".join(f"data: {event}\n\n" for event in events))
        else:
            self._send("application/json", json.dumps(_completion(reply)))

    def log_message(self, *_: Any) -> None:
        pass

    def _send(self, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _completion(reply: Message) -> dict[str, Any]:
    message = {"role": "assistant", "content": reply["content"], "tool_calls": _calls(reply)}
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
    return _envelope("chat.completion") | {"choices": [choice]}


def _chunks(reply: Message) -> Iterator[dict[str, Any]]:
    envelope, text = _envelope("chat.completion.chunk"), reply["content"] or ""
    deltas = [{"content": text[at : at + _CHUNK]} for at in range(0, len(text), _CHUNK)]
    for delta in {"role": "assistant"}, *deltas:
        yield envelope | {"choices": [{"index": 0, "delta": delta}]}
    last = {"delta": {"tool_calls": _calls(reply)}, "finish_reason": _finish_reason(reply)}
    yield envelope | {"choices": [{"index": 0, **last}]}


def _envelope(kind: str) -> dict[str, Any]:
    return {"id": f"chatcmpl-{secrets.token_urlsafe(21)}", "object": kind, "model": "scripted"}


def _calls(reply: Message) -> list[dict[str, Any]] | None:
    """With new ids, since a recording may use one twice."""
    return [
        call | {"index": index, "id": f"call_{secrets.token_urlsafe(18)}", "type": "function"}
        for index, call in enumerate(reply.get("tool_calls") or ())
    ] or None


def _finish_reason(reply: Message) -> str:
    return "tool_calls" if reply.get("tool_calls") else "stop"
