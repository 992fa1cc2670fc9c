"""Reading a JSON Schema, as far as a form needs to."""

from typing import Any

_DEEPEST = 4  # a schema may hold itself
_BLANK_OF_FORMAT = {
    "date": "1970-01-01",
    "date-time": "1970-01-01T00:00:00Z",
    "time": "00:00:00",
    "duration": "PT0S",
    "uuid": "00000000-0000-0000-0000-000000000000",
    "uri": "https://example.com/",
    "email": "nobody@example.com",
}


def blank(given: Any, root: dict[str, Any] | None, depth: int = 0) -> Any:
    """The value that says least, of those that the field allows."""
    field = resolved(given, root)
    branches = [field, *(resolved(each, root) for each in listed(field.get("anyOf")))]
    kinds = {
        str(k): each for each in branches for k in listed(each.get("type")) or [each.get("type")]
    }
    if "default" in field or "null" in kinds or depth > _DEEPEST:
        return field.get("default")
    if options := listed(field.get("enum")) or ([field["const"]] if "const" in field else []):
        return options[0]
    if number := kinds.get("number") or kinds.get("integer"):
        above = number.get("exclusiveMinimum")
        return above + 1 if isinstance(above, int | float) else number.get("minimum", 0)
    if text := kinds.get("string"):
        return _BLANK_OF_FORMAT.get(str(text.get("format")), "-" * _least(text, "minLength"))
    if array := kinds.get("array"):
        return [blank(array.get("items"), root, depth + 1)] * _least(array, "minItems")
    if whole := kinds.get("object"):
        parts = resolved(whole.get("properties"), None)
        return {
            str(n): blank(parts.get(str(n)), root, depth + 1) for n in listed(whole.get("required"))
        }
    return False if "boolean" in kinds else None


def _least(field: dict[str, Any], keyword: str) -> int:
    return min(size, 1000) if isinstance(size := field.get(keyword), int) else 0


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def resolved(schema: Any, root: dict[str, Any] | None) -> dict[str, Any]:
    """Follows one `$ref` into `$defs`, which is how pydantic writes them."""
    if not isinstance(schema, dict):
        return {}
    known = (root or {}).get("$defs")
    name = str(schema.get("$ref", "")).removeprefix("#/$defs/")
    target = known.get(name) if isinstance(known, dict) else None
    return target | schema if isinstance(target, dict) else schema
