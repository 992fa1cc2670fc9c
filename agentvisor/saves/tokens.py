"""A model's text as it comes, in the events that LangGraph's clients read."""

import uuid

from agentvisor.hosting.host import Attempt


def wants_tokens(attempt: Attempt) -> bool:
    return not {"messages", "messages-tuple"}.isdisjoint(attempt.events.modes)


class Tokens:
    """Of one reply."""

    def __init__(self, attempt: Attempt) -> None:
        self._events = attempt.events
        self._about = {"run_id": attempt.run_id, "langgraph_node": attempt.spec.agent}
        self._id = str(uuid.uuid4())
        self._so_far = ""

    def add(self, text: str) -> None:
        if not text:
            return
        events, is_first = self._events, not self._so_far
        self._so_far += text
        if "messages-tuple" in events.modes:
            chunk = {"type": "AIMessageChunk", "id": self._id, "content": text}
            events.emit("messages", [chunk, self._about])
        if "messages" in events.modes:
            if is_first:
                events.emit("messages/metadata", {self._id: {"metadata": self._about}})
            events.emit(
                "messages/partial", [{"type": "ai", "id": self._id, "content": self._so_far}]
            )
