"""A run's result, which is committed to the log with the run's last step.

A channel whose JSON follows from its stored bytes is not stored twice: the result names the same
bytes. The rest of the values are JSON, as a delta on the last result's.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from agentvisor.model.base import Frozen
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import NotFoundError
from agentvisor.model.runs import Question, StatusView
from agentvisor.storage import documents, keys
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.format.records import ROOT, Blob, Checkpoint, Entry, Value
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.retain import RESULTS
from agentvisor.storage.log.view import View

_VIEW, _VALUES, _SHARED = "view", "values", "="
_NOT_PLAIN = ValueError, TypeError, LookupError, RecursionError, msgspec.MsgspecError

MAX_NOTED_BYTES = 4 * 2**20


class Note(Frozen):
    """A cache of the thread's latest state, which one request reads and no agent code."""

    position: int
    standing: StatusView
    """The view, under the name that format version 1 stores it by."""
    has_values: bool
    attempt: int | None = None
    """The attempt that wrote it beside its last commit. It counts only if that commit landed."""
    state: dict[str, Any] | None = None
    """The wire protocol's state. It lacks `values` where they are the view's."""

    def lighter(self) -> "Note":
        """A run's note that leaves the values to the log."""
        state = None if self.state and "values" in self.state else self.state
        return self.evolve(standing=self.standing.evolve(values=None), state=state)


def result_change(view: View, run_id: str, attempt: int, result: StatusView) -> SaveCheckpoint:
    shared = _shared_channels(view, result.values)
    rest = result.values | dict.fromkeys(shared) if shared else result.values
    bare = result.model_dump(exclude={"values", "values_id"}, exclude_defaults=True)
    values: dict[str, Blob | Value] = {
        _VIEW: Blob("json", documents.to_json(bare)),
        _VALUES: Blob("json", documents.to_json(rest)),
        **{_SHARED + name: value for name, value in shared.items()},
    }
    # An id just past the head's falls in no page's range, so neither this commit nor a later one
    # has to read a page to see that its id is new.
    result_id = f"{view.snapshot.head_id or 0}/{attempt}"
    return SaveCheckpoint(Checkpoint(RESULTS, result_id, None, "result", run=run_id), values)


def find_result(log: Log, runs: BlobStore, run_id: str, attempt: int) -> StatusView | None:
    """Without its values, which `read_values` gives for its `values_id`."""

    def read(view: View) -> StatusView | None:
        entry = _entry_where(view, lambda each: each.checkpoint.run == run_id)
        if entry is None or _VIEW not in entry.values:
            return None
        bare = json.loads(view.read([entry.values[_VIEW]])[0].data)
        return StatusView.model_validate(bare | {"values_id": entry.checkpoint.id})

    # Format version 1 kept it in a document.
    return log.read(read) or documents.read(runs, keys.run_result(run_id, attempt), StatusView)


def read_values(log: Log, values_id: str) -> Any:
    def read(view: View) -> Any:
        entry = view.stored((RESULTS, values_id))
        if entry is None:
            raise NotFoundError("the run's result has been pruned")
        blobs = dict(zip(entry.values, view.read([*entry.values.values()]), strict=True))
        values = json.loads(blobs[_VALUES].data)
        for name, blob in blobs.items():
            if name.startswith(_SHARED):
                values[name.removeprefix(_SHARED)] = _plain(blob)
        return values

    return log.read(read)


def questions_at_head(view: View) -> list[Question]:
    """Those that LangGraph has stored, for a thread whose graph nobody has named."""
    writes = head.writes if (head := view.head(ROOT)) else ()
    finished = {write.task for write in writes if not write.channel.startswith("__")}
    asking = [w for w in writes if w.channel == "__interrupt__" and w.task not in finished]
    found = []
    for write, blob in zip(asking, view.read([write.value for write in asking]), strict=True):
        with suppress(*_NOT_PLAIN):
            found += [
                Question(id=each["id"], value=jsonable(each["value"]), task_id=write.task)
                for each in _plain(blob)
            ]
    return found


def _entry_where(view: View, is_wanted: Callable[[Entry], bool]) -> Entry | None:
    latest = view.snapshot.heads.get(RESULTS)
    if latest and is_wanted(latest):
        return latest
    return next(filter(is_wanted, view.history(RESULTS)), None)


def _shared_channels(view: View, values: Any) -> dict[str, Value]:
    head = view.snapshot.heads.get(ROOT)
    if head is None or not isinstance(values, dict):
        return {}
    stored = {
        name: value for name, value in head.values.items() if name in values and value.extents
    }
    blobs = view.read([*stored.values()])
    return {
        name: value
        for (name, value), blob in zip(stored.items(), blobs, strict=True)
        if _reads_as(blob, values[name])
    }


def _reads_as(blob: Blob, value: Any) -> bool:
    with suppress(*_NOT_PLAIN):
        plain = _plain(blob)
        # Equality takes True for 1, and JSON takes bytes for their base64: both must agree.
        return bool(plain == value) and msgspec.json.encode(plain) == msgspec.json.encode(value)
    return False


def _plain(blob: Blob) -> Any:
    """The blob with no class rebuilt. This is part of the format, so it may never change."""
    return json.loads(blob.data) if blob.encoding == "json" else _unpack(blob.data)


def _unpack(data: bytes | memoryview) -> Any:
    # LangGraph packs an object as an extension that holds its module, its name and its fields.
    return msgspec.msgpack.decode(data, ext_hook=lambda _, inner: _unpack(inner)[2])
