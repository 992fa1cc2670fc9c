"""The shape of a thread's history, from the log's index: no state is read, and no guest."""

import json
from itertools import islice
from typing import Any

from msgspec import DecodeError, Struct, msgpack

from agentvisor.model.base import Frozen
from agentvisor.model.errors import NotFoundError
from agentvisor.storage.delta import extents
from agentvisor.storage.format.records import ROOT, Entry
from agentvisor.storage.log.view import View
from agentvisor.threads.thread import Thread

_NAMED_TASK = "~__pregel_pull, "
"""How LangGraph starts the path of a task that an edge began. The node's name follows."""
_BOOKKEEPING = ("__", "branch:to:", "join:")
_SENDS = "__pregel_tasks"
_MAX_SENDS_BYTES = 16 * 1024


class _Arguments(Struct, array_like=True):
    node: str


class _Send(Struct, array_like=True):
    module: str
    name: str
    arguments: _Arguments


class Step(Frozen):
    """A checkpoint, and what led to it from its parent."""

    checkpoint_id: str
    parent_checkpoint_id: str | None
    run_id: str | None
    metadata: dict[str, Any]
    tasks: int
    nodes: list[str]
    """The nodes that ran, less those that a large `Send` began."""
    written: list[str]
    """The keys of the state that were given a value."""


def outline(thread: Thread, limit: int, before: str | None = None) -> list[Step]:
    """Last commit first. The cost follows `limit`, not the size of the history or the state."""

    def read(view: View) -> list[Step]:
        bound = view.stored((ROOT, before)) if before else None
        if before and bound is None:
            raise NotFoundError(f"checkpoint {before!r} was not found")
        # Read one extra entry, which is nearly always the last one's parent.
        entries = list(islice(view.history(ROOT, bound.order if bound else None), limit + 1))
        at_hand = {entry.checkpoint.id: entry for entry in entries}

        def parent_of(entry: Entry) -> Entry | None:
            parent = entry.checkpoint.parent
            return (at_hand.get(parent) or view.stored((ROOT, parent))) if parent else None

        return [_step(view, entry, parent_of(entry)) for entry in entries[:limit]]

    return thread.open_log().read(read)


def _step(view: View, entry: Entry, parent: Entry | None) -> Step:
    header, metadata = entry.checkpoint, json.loads(entry.checkpoint.metadata)
    # A parent's writes are those of its own tasks, which had no part in an edit or a fork of it.
    writes = parent.writes if parent and metadata.get("source") == "loop" else ()
    paths = {write.path for write in writes if write.path}
    nodes = [path.removeprefix(_NAMED_TASK) for path in paths if path.startswith(_NAMED_TASK)]
    earlier = parent.values if parent else {}
    written = {name for name, value in entry.values.items() if earlier.get(name) != value}
    written |= {write.channel for write in writes if write.channel in header.needs}
    return Step(
        checkpoint_id=header.id,
        parent_checkpoint_id=header.parent,
        run_id=header.run,
        metadata=metadata,
        tasks=len(paths),
        nodes=sorted([*nodes, *(_sent_to(view, parent) if len(nodes) < len(paths) else ())]),
        written=sorted(name for name in written if not name.startswith(_BOOKKEEPING)),
    )


def _sent_to(view: View, parent: Entry | None) -> list[str]:
    """A `Send` is saved as a MessagePack extension that holds `[module, class, [node, ...]]`."""
    sends = parent.values.get(_SENDS) if parent else None
    if sends is None or extents.size_of(sends) > _MAX_SENDS_BYTES:
        return []
    try:
        packed = msgpack.decode(view.read([sends])[0].data, type=list[msgpack.Ext])
        return [msgpack.decode(each.data, type=_Send).arguments.node for each in packed]
    except DecodeError:  # another serializer wrote them
        return []
