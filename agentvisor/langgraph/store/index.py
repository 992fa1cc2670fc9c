"""Semantic search: which texts of an item are embedded, and the call that embeds them."""

import asyncio
import json
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from langchain_core.embeddings import Embeddings
from langgraph.store.base import ensure_embeddings, get_text_at_path

from agentvisor.model.errors import InvalidError
from agentvisor.store import vectors

Fields = Literal[False] | Sequence[str] | None
"""An item's own `index`: False for no field, and None for the store's."""


class Vectors(NamedTuple):
    """Packed embeddings by their text. A model may embed a query and a document differently."""

    documents: dict[str, bytes]
    queries: dict[str, bytes]


class Index:
    def __init__(self, dims: int, fields: Sequence[str] | None, load: Callable[[], Any]) -> None:
        """`load` gives an `IndexConfig`'s `embed`. A run that embeds nothing never calls it."""
        self._dims = dims
        self._fields = _checked(fields or ["$"])
        self._load = load

    @cached_property
    def embeddings(self) -> Embeddings:
        return ensure_embeddings(self._load())

    def texts(self, value: bytes, fields: Fields) -> list[str]:
        if fields is False:
            return []
        parsed = json.loads(value)
        paths = self._fields if fields is None else _checked(fields)
        return list(dict.fromkeys(t for path in paths for t in get_text_at_path(parsed, path)))

    def embed(self, documents: list[str], queries: list[str]) -> Vectors:
        model = self.embeddings
        if hasattr(model, "afunc"):  # LangGraph's wrapper of an async function has no sync side
            work = self.aembed(documents, queries)
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        return Vectors(
            self._packed(documents, model.embed_documents(documents) if documents else []),
            self._packed(queries, [model.embed_query(text) for text in queries]),
        )

    async def aembed(self, documents: list[str], queries: list[str]) -> Vectors:
        model = await asyncio.to_thread(lambda: self.embeddings)
        return Vectors(
            self._packed(documents, await model.aembed_documents(documents) if documents else []),
            self._packed(queries, await asyncio.gather(*map(model.aembed_query, queries))),
        )

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """One for all sync calls, since an async client's connections belong to their loop."""
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, name="agentvisor-embed", daemon=True).start()
        return loop

    def _packed(self, texts: list[str], embeddings: Any) -> dict[str, bytes]:
        if not hasattr(embeddings, "__len__") or len(embeddings) != len(texts):
            raise InvalidError("store.index.embed must return one list of numbers for each text")
        return {t: vectors.pack(e, self._dims) for t, e in zip(texts, embeddings, strict=True)}


def _checked(fields: Sequence[str]) -> Sequence[str]:
    if not isinstance(fields, list | tuple) or not all(isinstance(f, str) for f in fields):
        raise InvalidError(f"the fields to index must be a list of paths, not {fields!r}")
    return fields
