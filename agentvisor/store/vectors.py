"""Embeddings, kept as unit vectors of little-endian 32-bit floats."""

import math
import struct
from collections.abc import Callable, Sequence

from agentvisor.model.errors import InvalidError


def pack(embedding: Sequence[float], dims: int) -> bytes:
    """A vector of zeros has no direction, and is kept as no bytes."""
    try:
        length, norm = len(embedding), math.hypot(*embedding)
    except (TypeError, OverflowError):
        raise InvalidError("store.index.embed must return a list of numbers for a text") from None
    if length != dims:
        raise InvalidError(f"store.index.dims is {dims}, but embed returned {length} numbers")
    if not math.isfinite(norm):
        raise InvalidError("store.index.embed returned a number that is not finite")
    return struct.pack(f"<{dims}f", *(x / norm for x in embedding)) if norm else b""


def scorer(query: bytes) -> Callable[[Sequence[bytes]], float | None]:
    """An item's best cosine. One that was embedded with other dimensions has none."""
    unpack = struct.Struct(f"<{len(query) // 4}f").unpack
    target = unpack(query)

    def cosine(vector: bytes) -> float:
        # For unit vectors it follows from the distance, which the standard library finds in C.
        return 1 - math.dist(unpack(vector), target) ** 2 / 2 if vector and query else 0.0

    def score(vectors: Sequence[bytes]) -> float | None:
        comparable = (v for v in vectors if len(v) == len(query) or not (v and query))
        return max(map(cosine, comparable), default=None)

    return score
