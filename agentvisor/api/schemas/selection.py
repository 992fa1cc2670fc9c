"""Picking one value out of a response, by a path such as `values.messages[-1].content`."""

import re
from typing import Any

_STEP = re.compile(r"\[(-?\d+)\]|([^.\[\]]+)")


def extracted(value: Any, path: str) -> Any:
    """None where the path leads nowhere."""
    for index, key in _STEP.findall(path):
        if key and isinstance(value, dict):
            value = value.get(key)
        elif index and isinstance(value, list) and -len(value) <= int(index) < len(value):
            value = value[int(index)]
        else:
            return None
    return value
