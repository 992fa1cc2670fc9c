"""Any value that an agent may hold, as the nearest JSON. For showing: it does not round-trip."""

import base64
import dataclasses
import math
from collections import deque
from collections.abc import Callable, Mapping, Set
from datetime import date, time
from enum import Enum
from functools import partial
from typing import Any

from pydantic import BaseModel


def jsonable(value: Any) -> Any:
    match value:
        case Enum():
            return jsonable(value.value)
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Mapping():
            return {_key(key): jsonable(item) for key, item in value.items()}
        case list() | tuple() | Set() | deque():
            return [jsonable(item) for item in value]
        case BaseModel():
            return _dumped(value.model_dump, [*type(value).model_fields])
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
        case date() | time():
            return value.isoformat()
        case BaseException():
            return repr(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value)]
        if serializer := getattr(value, "__pydantic_serializer__", None):
            return _dumped(partial(serializer.to_python, value), names)
        return {name: jsonable(getattr(value, name)) for name in names}
    return jsonable(value.tolist()) if hasattr(value, "tolist") else str(value)


def _dumped(dump: Callable[..., Any], names: list[str]) -> Any:
    """A model's own JSON dump, so that what it excludes or masks is never shown."""
    as_json = partial(dump, mode="json", fallback=jsonable, warnings=False)
    try:
        return jsonable(as_json())
    except ValueError:  # as for bytes that are not text, which spoil only the fields that hold them
        spoilt = {name for name in names if _fails(partial(as_json, include={name}))}
        if not spoilt:
            raise
        return jsonable(as_json(exclude=spoilt) | dump(include=spoilt, warnings=False))


def _fails(dump: Callable[[], Any]) -> bool:
    try:
        dump()
    except ValueError:
        return True
    return False


def _key(key: Any) -> str:
    return str(jsonable(key))
