"""A namespace is a path of labels. These are the rules for one, and for matching one."""

from collections.abc import Sequence

from agentvisor.model.errors import InvalidError, TooLargeError

Namespace = tuple[str, ...]

MAX_NAMESPACE_BYTES = 400
WILDCARD = "*"

_RESERVED_ROOT = "langgraph"
_OWNERS_ROOT = "~owners"
_ESCAPES = str.maketrans({character: f"%{ord(character):02X}" for character in "%.*\0"})


class AddressError(InvalidError):
    """The labels are well formed, but name no place that an item can have."""


def utf8(text: object, what: str) -> bytes:
    if not isinstance(text, str):
        raise InvalidError(f"{what} must be text, not {type(text).__name__}")
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InvalidError(f"{what} is not valid Unicode") from None


def checked(labels: Sequence[str]) -> Namespace:
    """A namespace, or the start of one."""
    if not isinstance(labels, list | tuple):
        raise InvalidError(f"a namespace must be a list of labels, not {type(labels).__name__}")
    if sum(len(utf8(label, "a namespace's label")) + 1 for label in labels) > MAX_NAMESPACE_BYTES:
        raise TooLargeError(f"a namespace cannot be longer than {MAX_NAMESPACE_BYTES} bytes")
    for label in labels:
        if not label or "." in label or "\0" in label:
            raise InvalidError(
                f"a namespace's label cannot be empty, or hold a period or NUL: {label!r}"
            )
    return tuple(labels)


def writable(labels: Sequence[str]) -> Namespace:
    namespace = checked(labels)
    if not namespace:
        raise AddressError("a namespace needs at least one label")
    if namespace[0] == _RESERVED_ROOT:
        raise AddressError(f"a namespace cannot start with {_RESERVED_ROOT!r}, which is reserved")
    return namespace


def starts_with(namespace: Namespace, pattern: Namespace) -> bool:
    return len(namespace) >= len(pattern) and all(
        wanted in (label, WILDCARD) for label, wanted in zip(namespace, pattern, strict=False)
    )


def ends_with(namespace: Namespace, pattern: Namespace) -> bool:
    return starts_with(namespace[::-1], pattern[::-1])


def owner_prefix(identity: str) -> Namespace:
    """Where the routes keep the items of a caller whom a token confines to what they own."""
    return _OWNERS_ROOT, identity.translate(_ESCAPES)
