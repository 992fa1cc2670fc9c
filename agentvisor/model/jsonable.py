"""Any value that an agent may hold, as the nearest JSON. For showing: it does not round-trip."""

import base64
import dataclasses
import math
from collections import deque
from collections.abc import Mapping, Set
from datetime import date, time
from enum import Enum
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
            return {name: jsonable(item) for name, item in value}
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
        case date() | time():
            return value.isoformat()
        case BaseException():
            return repr(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: jsonable(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return jsonable(value.tolist()) if hasattr(value, "tolist") else str(value)


def _key(key: Any) -> str:
    return str(jsonable(key))
