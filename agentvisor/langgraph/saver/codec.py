"""Between LangGraph's checkpoints and the log's entries.

Each channel is serialized by the saver's own `serde` and handed down as opaque bytes. Whether a
channel is unchanged is judged against the parent alone, so versions may collide across forks.
"""

import json
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, cast

from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointTuple,
    DeltaChannelHistory,
    PendingWrite,
    writes_sort_key,
)
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import TASKS

from agentvisor.langgraph.saver import transcripts
from agentvisor.langgraph.saver.address import Address
from agentvisor.langgraph.saver.metadata import UnsaveableError, encode_metadata
from agentvisor.model.errors import InvalidError
from agentvisor.storage.format import records
from agentvisor.storage.format.records import Blob, Entry, Key, Value, Write
from agentvisor.storage.log import retain
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.log.view import View
from agentvisor.storage.sizes import check_state_size

FORMAT = "langgraph"
OWN_CHANNEL = "__agentvisor__"
"""Writes to this are the host's notes on a checkpoint. LangGraph never sees them."""
_LEFT_OVER = "agentvisor_left_over"


class Codec:
    def __init__(self, serde: SerializerProtocol) -> None:
        self._serde = serde

    def dump(self, channel: str, value: Any) -> Blob:
        try:
            encoding, data = self._serde.dumps_typed(value)
        except Exception as error:
            raise UnsaveableError(f"channel {channel!r} cannot be saved: {error}") from error
        return Blob(encoding, bytes(data))

    def load(self, blob: Blob) -> Any:
        if transcripts.is_transcript(blob.encoding):
            return transcripts.reference(blob.encoding)
        return self._serde.loads_typed(blob)

    def encode_writes(
        self, writes: Iterable[tuple[str, Any]], task_id: str, path: str
    ) -> list[Write[Blob]]:
        return [
            Write(
                task_id,
                WRITES_IDX_MAP.get(channel, index),
                channel,
                path,
                self.dump(channel, value),
            )
            for index, (channel, value) in enumerate(writes)
        ]

    def encode_checkpoint(
        self,
        view: View,
        at: Address,
        checkpoint: Checkpoint,
        metadata: dict[str, Any],
        new_versions: ChannelVersions,
        max_bytes: int,
    ) -> SaveCheckpoint:
        parent = view.stored((at.namespace, at.checkpoint_id)) if at.checkpoint_id else None
        versions = checkpoint["channel_versions"]
        values: dict[str, Blob | Value] = {}
        if parent:
            before = self._skeleton(parent)["channel_versions"]
            values = {
                channel: value
                for channel, value in parent.values.items()
                if channel in versions
                and channel not in new_versions
                and before.get(channel) == versions[channel]
            }
        appender = transcripts.Appender(view, (at.namespace, checkpoint["id"]), parent, self.dump)
        for channel, value in checkpoint["channel_values"].items():
            if isinstance(value, transcripts.POINTERS):
                values[channel] = appender.save(channel, value, changed=channel in new_versions)
            elif channel not in values:
                values[channel] = self.dump(channel, value)
        check_state_size(values, max_bytes)

        skeleton = {k: v for k, v in checkpoint.items() if k not in ("id", "channel_values")}
        if left_over := sorted(values.keys() - checkpoint["channel_values"].keys()):
            skeleton[_LEFT_OVER] = left_over
        body = Blob(*self._serde.dumps_typed(skeleton))
        header = header_of(at, checkpoint, metadata, body, values)
        return SaveCheckpoint(header, values)

    def decode(self, view: View, thread_id: str, entry: Entry) -> CheckpointTuple:
        header = entry.checkpoint
        skeleton = self._skeleton(entry)
        skeleton.pop(_LEFT_OVER, None)
        channels, written = view.read_entry(entry)
        values = {channel: self.load(blob) for channel, blob in channels.items()}
        blobs = dict(zip(entry.writes, written, strict=True))
        return CheckpointTuple(
            config=Address(thread_id, header.namespace, header.id).config(),
            checkpoint=cast(Checkpoint, {**skeleton, "id": header.id, "channel_values": values}),
            metadata=json.loads(header.metadata),
            parent_config=Address(thread_id, header.namespace, header.parent).config()
            if header.parent
            else None,
            pending_writes=[(w.task, w.channel, self.load(blobs[w])) for w in _ordered(entry)],
        )

    def left_over(self, entry: Entry) -> list[str]:
        """Channels that the graph which saved this did not have, and an earlier one did."""
        return list(self._skeleton(entry).get(_LEFT_OVER, ()))

    def delta_history(
        self, view: View, target: Entry | None, channels: Sequence[str]
    ) -> dict[str, DeltaChannelHistory]:
        """Each channel's last stored value and the writes since, from one walk and one read."""
        seeds: dict[str, Value] = {}
        writes: list[Write[Value]] = []
        entry, unseeded = target, set(channels)
        while entry and unseeded and (parent := retain.parent_of(entry, view.stored, unseeded)):
            writes += (write for write in reversed(_ordered(parent)) if write.channel in unseeded)
            seeds |= {
                channel: parent.values[channel] for channel in unseeded & parent.values.keys()
            }
            entry, unseeded = parent, unseeded - seeds.keys()
        blobs = iter(view.read([*seeds.values(), *(write.value for write in reversed(writes))]))
        history: dict[str, DeltaChannelHistory] = {channel: {"writes": []} for channel in channels}
        for channel in seeds:
            history[channel]["seed"] = self.load(next(blobs))
        for write in reversed(writes):
            pending: PendingWrite = (write.task, write.channel, self.load(next(blobs)))
            history[write.channel]["writes"].append(pending)
        return history

    def _skeleton(self, entry: Entry) -> dict[str, Any]:
        if entry.checkpoint.format != FORMAT:
            raise InvalidError(
                f"checkpoint {entry.checkpoint.id} was written by the {entry.checkpoint.format} "
                "adapter, not by the LangGraph checkpointer"
            )
        return cast(dict[str, Any], self._serde.loads_typed(entry.checkpoint.body))


def header_of(
    at: Address, checkpoint: Checkpoint, metadata: dict[str, Any], body: Blob, held: Container[str]
) -> records.Checkpoint:
    """All that storage must know of a checkpoint. `held` names the channels that have a value."""
    counted, run_id = metadata.get("counters_since_delta_snapshot") or (), metadata.get("run_id")
    versions = checkpoint["channel_versions"]
    return records.Checkpoint(
        at.namespace,
        checkpoint["id"],
        at.checkpoint_id,
        FORMAT,
        body=(body.encoding, body.data),
        metadata=encode_metadata(metadata),
        run=run_id if isinstance(run_id, str) else None,
        owner=_owner(at.namespace, metadata.get("parents") or {}),
        needs=tuple(channel for channel in counted if channel in versions and channel not in held),
        unfinished=_has_steps_left(checkpoint),
    )


def _ordered(entry: Entry) -> list[Write[Value]]:
    theirs = (write for write in entry.writes if write.channel != OWN_CHANNEL)
    return sorted(theirs, key=lambda write: writes_sort_key(write.path, write.task, write.index))


def _has_steps_left(checkpoint: Checkpoint) -> bool:
    """Whether any node is triggered, judged by the channels that a `StateGraph` triggers with."""
    values = checkpoint["channel_values"]
    return (
        any(name == "__start__" or name.startswith("branch:to:") for name in values)
        or any(name.startswith("join:") for name in checkpoint.get("updated_channels") or ())
        or bool(values.get(TASKS))
    )


def _owner(namespace: str, parents: Mapping[str, str]) -> Key | None:
    # A subgraph compiled with `checkpointer=True` has no task id in its name, and outlives steps.
    around = [outer for outer in parents if len(outer) < len(namespace)]
    if ":" not in namespace or not around:
        return None
    nearest = max(around, key=lambda outer: (outer.count("|"), len(outer)))
    return nearest, parents[nearest]
