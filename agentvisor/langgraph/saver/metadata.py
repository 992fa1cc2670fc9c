"""A checkpoint's metadata: JSON, and without the secrets that LangGraph would copy into it."""

import json
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointMetadata, get_checkpoint_metadata

from agentvisor.langgraph.saver.address import configurable
from agentvisor.model.display.secrets import is_secret
from agentvisor.model.errors import InvalidError
from agentvisor.storage.documents import to_json


class UnsaveableError(InvalidError, TypeError):
    """Also a `TypeError`, which is what LangGraph's own savers raise."""


def merge_metadata(config: RunnableConfig, metadata: CheckpointMetadata) -> dict[str, Any]:
    given = configurable(config)
    # LangGraph chooses the keys. The values are taken afresh, since it strips NULs from them.
    sources: list[Any] = [metadata, config.get("metadata") or {}, given]
    merged = {
        key: value
        if not isinstance(value, str)
        else next(s[key] for s in sources if isinstance(s.get(key), str))
        for key, value in get_checkpoint_metadata(config, metadata).items()
    }
    return {
        key: value for key, value in merged.items() if not (key in given and is_secret(key, value))
    }


def encode_metadata(metadata: dict[str, Any]) -> bytes:
    for key, value in metadata.items():
        try:
            json.dumps({key: value}, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise UnsaveableError(f"metadata key {key!r} is not JSON: {error}") from None
    return to_json(metadata)
