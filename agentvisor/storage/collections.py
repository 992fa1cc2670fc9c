"""Documents of one kind, each under its own id, that several callers may edit at once."""

import logging
import re
from collections.abc import Callable
from typing import Generic, TypeVar

from pydantic import BaseModel

from agentvisor.model.errors import DamageError, TooLargeError
from agentvisor.storage import documents
from agentvisor.storage.blobs import BlobStore, in_parallel

M = TypeVar("M", bound=BaseModel)

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

logger = logging.getLogger(__name__)


class Collection(Generic[M]):
    """Ids are UUIDs. Any other text names nothing, and never reaches a key."""

    def __init__(self, store: BlobStore, kind: type[M]) -> None:
        self._store = store
        self._kind = kind

    def ids(self) -> list[str]:
        return [info.key for info in self._store.list()]

    def find(self, document_id: str) -> M | None:
        is_id = UUID.fullmatch(document_id)
        return documents.read(self._store, document_id, self._kind) if is_id else None

    def find_all(self, ids: list[str]) -> list[M]:
        """A damaged one is logged and left out, so that it does not hide the others."""

        def unless_damaged(document_id: str) -> M | None:
            try:
                return self.find(document_id)
            except DamageError as error:
                logger.warning("left out of a listing: %s", error)
                return None

        return [found for found in in_parallel(self._store, unless_damaged, ids) if found]

    def create(self, document_id: str, document: M) -> bool:
        """False if the id is taken."""
        return self._store.create(document_id, documents.encode(document))

    def edit(self, document_id: str, change: Callable[[M], M]) -> M | None:
        """Apply `change`, afresh if another edit lands first. None if the document is gone."""
        while (data := self._store.get(document_id)) is not None:
            changed = change(documents.decode(data, self._store.url + document_id, self._kind))
            if self._store.swap(document_id, data, documents.encode(changed)):
                return changed
        return None

    def delete(self, document_id: str) -> None:
        self._store.delete([document_id])


def check_size(what: str, value: object, limit: int) -> None:
    if (size := len(documents.to_json(value))) > limit:
        raise TooLargeError(f"{what} can be {limit:,} bytes of JSON, and this is {size:,}")
