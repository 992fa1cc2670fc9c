"""The real log code over parts that a test controls: a store, a pointer and a clock."""

import itertools
from collections import Counter
from collections.abc import Callable

from agentvisor.model.errors import UnavailableError
from agentvisor.model.pointer import Pointer
from agentvisor.storage.blobs import BlobInfo
from agentvisor.storage.format.records import Blob, Checkpoint, Write
from agentvisor.storage.log.changes import SaveCheckpoint, SaveWrites
from agentvisor.storage.log.log import Log, Sighting
from agentvisor.storage.log.retain import Limits


class MemoryStore:
    parallelism = 1

    def __init__(self, objects=None, prefix=""):
        self.objects = {} if objects is None else objects
        self.prefix = prefix
        self.url = f"memory://{prefix}"

    def get(self, key, span=None):
        data = self.objects.get(self.prefix + key)
        return data if data is None or span is None else data[span.start : span.stop]

    def put(self, key, data):
        self.objects[self.prefix + key] = data

    def create(self, key, data):
        return self.objects.setdefault(self.prefix + key, data) == data

    def swap(self, key, old, new):
        if self.get(key) == old:
            self.put(key, new)
        return self.get(key) == new

    def list(self, prefix="", after="", page=1000):
        for name, data in sorted(self.objects.items()):
            if name.startswith(self.prefix + prefix) and name > self.prefix + after:
                yield BlobInfo(name.removeprefix(self.prefix), len(data))

    def delete(self, keys):
        for key in list(keys):
            self.objects.pop(self.prefix + key, None)

    def under(self, prefix):
        return MemoryStore(self.objects, self.prefix + prefix)


class FaultyStore:
    """Calls `hook(moment, operation, key)` before and after each request.

    A hook fails a request before it is sent or after it took effect by raising, and stands in for
    a long pause by doing whatever the rest of the world would have done meanwhile.
    """

    def __init__(self, inner, hook: Callable[[str, str, str], None] = lambda *_: None, counts=None):
        self.inner, self.hook = inner, hook
        self.url, self.parallelism = inner.url, inner.parallelism
        self.counts = Counter() if counts is None else counts

    def get(self, key, span=None):
        return self._call("get", key, lambda: self.inner.get(key, span))

    def put(self, key, data):
        return self._call("put", key, lambda: self.inner.put(key, data))

    def create(self, key, data):
        return self._call("create", key, lambda: self.inner.create(key, data))

    def swap(self, key, old, new):
        return self._call("swap", key, lambda: self.inner.swap(key, old, new))

    def list(self, prefix="", after="", page=1000):
        return iter(self._call("list", prefix, lambda: list(self.inner.list(prefix, after))))

    def delete(self, keys):
        return self._call("delete", "", lambda: self.inner.delete(keys))

    def under(self, prefix):
        return FaultyStore(self.inner.under(prefix), lambda *event: self.hook(*event), self.counts)

    def _call(self, operation, key, request):
        self.counts[operation] += 1
        self.hook("before", operation, key)
        result = request()
        self.hook("after", operation, key)
        return result


def fail_once(moment, operation):
    pending = [True]

    def hook(*event):
        if event[:2] == (moment, operation) and pending:
            pending.clear()
            raise UnavailableError(f"injected {moment} {operation}")

    return hook


class Holder:
    """Stands in for the workflow, applying the same rule to each proposal."""

    def __init__(self, gc_grace=3600):
        self.pointer = Pointer(generation="g", gc_grace=gc_grace)

    def read(self):
        return self.pointer

    def publish(self, proposal):
        if self.pointer:
            self.pointer = self.pointer.accept(proposal)


class World:
    def __init__(self, gc_grace=3600, limit=0, store=None):
        self.store = store or MemoryStore()
        self.holder = Holder(gc_grace)
        self.limits = Limits(limit)
        self.time = 0.0
        self._ids = itertools.count(1)

    def open(self, store=None, pointers=None, prefetch=False):
        sighting = Sighting(self.holder.read(), self.time)
        log = Log(
            store or self.store, pointers or self.holder, sighting, self.limits, lambda: self.time
        )
        return log.load(prefetch=prefetch)

    def next_id(self):
        return f"{next(self._ids):08d}"

    def save(self, log, values, namespace="", parent=..., at=None, **fields):
        """Commit a checkpoint, by default a child of its namespace's head, and return its id."""
        if parent is ...:
            head = log.view().head(namespace)
            parent = head.checkpoint.id if head else None
        checkpoint = Checkpoint(namespace, self.next_id(), parent, "test", **fields)
        blobs = {channel: Blob("raw", data) for channel, data in values.items()}
        log.commit([SaveCheckpoint(checkpoint, blobs)], at=log.position if at is None else at)
        return checkpoint.id

    def write(self, log, checkpoint_id, data, task="task", index=0, namespace="", channel="out"):
        writes = [Write(task, index, channel, "", Blob("raw", data))]
        log.commit([SaveWrites((namespace, checkpoint_id), writes)], at=log.position)

    def unreachable(self):
        """The keys that the published pointer does not reach."""
        log = self.open()
        return {info.key for info in self.store.list() if not log.reaches(info.key)}

    def collect(self):
        self.store.delete(self.unreachable())


def contents(log, namespace=None):
    """Every checkpoint that the log shows, newest first, as its key, values and writes."""

    def read(view, entry):
        values, written = view.read_entry(entry)
        writes = {(w.task, w.index): b.data for w, b in zip(entry.writes, written, strict=True)}
        return entry.key, {channel: blob.data for channel, blob in values.items()}, writes

    return list(log.scan(namespace, read))
