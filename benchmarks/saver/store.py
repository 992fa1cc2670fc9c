"""The long-term store: a search and a put as a namespace grows, and a search of many namespaces."""

import os
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from agentvisor.storage.blobs import open_store
from agentvisor.store import vectors
from agentvisor.store.items import Put
from agentvisor.store.store import Store
from benchmarks.support.lab import Lab
from benchmarks.support.meter import S3_LATENCY, Meter, rounds
from benchmarks.support.report import Measure, Table
from tests.support.servers import fresh_s3_url

DIMS = 1536
COMMITS = 63
"""Six bits are set, so a cold read needs six commits."""
WRITERS, PUTS_EACH = 8, 10


def run(lab: Lab) -> Iterator[Table | Measure]:
    with mock.patch.dict(os.environ, AWS_ENDPOINT_URL_S3=lab.minio):
        url = fresh_s3_url()
        yield from _one_namespace(url, [lab.scaled(size) for size in (1000, 10_000)])
        yield _many_namespaces(url, lab.scaled(300))
        yield _rivals(url)


def _one_namespace(url: str, sizes: list[int]) -> Iterator[Table | Measure]:
    rows = []
    for size in sizes:
        namespace, writer = ("one", str(size)), Store(open_store(url))
        for commit in range(COMMITS):
            writer.write(namespace, {str(n): _item(n) for n in range(commit, size, COMMITS)})
        store, meter = _cold(url)

        def search(store: Store = store, namespace: tuple[str, ...] = namespace) -> None:
            if store.search(namespace, query=_vector(7))[0].key != "7":
                raise AssertionError("the nearest item did not come first")

        rows.append((f"{size:,} items, cold search", *_cost(meter, search)))
        if size == sizes[0]:
            yield Measure("store: a cold search, requests in all", len(meter.requests), "", 20)
        rows.append((f"{size:,} items, warm search", *_cost(meter, search)))
        for label in "put that rewrites all", "next put":
            cost = _cost(meter, store.write, namespace, {label: _item(0)})
            rows.append((f"{size:,} items, {label}", *cost))
    yield Table("", ("One namespace", "Requests", "In series", "Wall"), rows)


def _many_namespaces(url: str, count: int) -> Table:
    writer, names = Store(open_store(url)), [("many", str(n)) for n in range(count)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(writer.write, names, ({"k": _item(n)} for n in range(count))))
    store, meter = _cold(url)
    cost = _cost(meter, lambda: store.search(["many"], query=_vector(7)))
    columns = ("Cold search of namespaces", "Requests", "In series", "Wall")
    return Table("", columns, [(f"{count:,} of one item each", *cost)])


def _rivals(url: str) -> Table:
    stores = [_cold(url)[0] for _ in range(WRITERS)]

    def write(writer: int) -> None:
        for n in range(PUTS_EACH):
            stores[writer].write(("rivals",), {f"{writer}-{n}": Put.of({})})

    started = time.monotonic()
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS)))
    rate = WRITERS * PUTS_EACH / (time.monotonic() - started)
    if len(stores[0].search(("rivals",), limit=1000)) != WRITERS * PUTS_EACH:
        raise AssertionError("a put was lost")
    return Table("", ("Writers of one namespace", "Puts a second"), [(str(WRITERS), f"{rate:.0f}")])


def _cold(url: str) -> tuple[Store, Meter]:
    blobs = open_store(url)
    return Store(blobs), Meter(blobs.client, latency=S3_LATENCY)


def _cost(meter: Meter, work: Callable[..., object], *arguments: object) -> tuple[str, str, str]:
    meter.requests.clear()
    started = time.monotonic()
    work(*arguments)
    took = time.monotonic() - started
    return f"{len(meter.requests):,}", str(rounds(meter.requests)), f"{took:.2f} s"


def _item(number: int) -> Put:
    text = random.Random(number).randbytes(100).hex()
    return Put.of({"text": text}).with_vectors([_vector(number)])


def _vector(number: int) -> bytes:
    return vectors.pack(list(random.Random(number).randbytes(DIMS)), DIMS)
