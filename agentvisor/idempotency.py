"""A key that is the same when a step is repeated, and different for every other step."""

import hashlib
import json
import sys
import uuid
from importlib import import_module

from agentvisor.model.errors import InvalidError

# The first adapter whose framework is loaded, and is running the calling code, names the step.
_ADAPTERS = {
    "langgraph.pregel": "agentvisor.langgraph.steps",
    "agentvisor.saves.turn": "agentvisor.saves.turn",
}


def idempotency_key(name: str = "") -> str:
    """A UUID to send with a call that must take effect once.

    A node runs again after a crash, and after an answer to its `interrupt()`. Each time it gets
    the same key. Give each call a `name` when one node makes several.
    """
    for framework, adapter in _ADAPTERS.items():
        if framework in sys.modules and (step := import_module(adapter).current_step()):
            digest = hashlib.sha256(json.dumps([*step, name]).encode()).digest()
            return str(uuid.UUID(bytes=digest[:16], version=4))
    raise InvalidError(
        "idempotency_key() must be called from a running step: a graph's node or task, or a "
        "hosted agent. A thread that the step starts should be handed the key"
    )
