"""The kinds of value that settings take, read as users type them."""

import re
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field

from agentvisor.model.durations import parse_duration

_SAFE_URL = re.compile(r"https://\S+|http://(localhost|127\.0\.0\.1)(:\d+)?(/\S*)?")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[\w.:\[\]-]+", re.ASCII)
_WEBHOOK_URL = re.compile(r"https?://(?P<host>[A-Za-z0-9.-]+(:[0-9]{1,5})?)([/?][!-~]*)?")
_ORIGIN_PATTERN = re.compile(r"([a-z0-9+.*-]+://|(?=.*\*))[\w.:*?\[\]-]+", re.ASCII)
_HOST_PATTERN = re.compile(r"(https?://)?(?P<host>[\w.:*?\[\]-]+)/?", re.ASCII)
_DEFAULT_PORT = re.compile(r"^(https://.*):443$|^(http://.*):80$")
_SIZE = re.compile(r"\d+(\.\d+)?\s*([kmg]i?b|b)?", re.IGNORECASE)


def is_safe_url(url: str) -> bool:
    """Whether nobody on the way could alter what is fetched from it."""
    return _SAFE_URL.fullmatch(url) is not None


def is_origin(text: str) -> bool:
    return _ORIGIN.fullmatch(text) is not None


def webhook_host(url: str) -> str | None:
    """With its port, if one is written. None for a URL that nothing may be sent to."""
    match = _WEBHOOK_URL.fullmatch(url)
    return match["host"] if match and is_safe_url(url) else None


def _type_names(value: object) -> list[str]:
    names = _listed(value)
    if not all(re.fullmatch(r"[\w.]+:[^:*]+", name) for name in names):
        raise ValueError("expected exact names such as shop.orders:Order")
    return names


def _unless_off(value: object) -> object:
    return None if value is False or str(value).strip().lower() in ("off", "") else value


def _listed(value: object) -> list[str]:
    given = value.split(",") if isinstance(value, str) else value
    if not isinstance(given, list | tuple) or not all(isinstance(item, str) for item in given):
        raise ValueError("expected a list of text")
    return [text for item in given if (text := item.strip())]


def _origins(value: object) -> list[str]:
    """As a browser sends them: with no slash at the end, and no default port."""
    origins = [
        _DEFAULT_PORT.sub(r"\1\2", text.lower().removesuffix("/")) for text in _listed(value)
    ]
    if not all(map(_ORIGIN_PATTERN.fullmatch, origins)):
        raise ValueError("expected origins in ASCII and with no path, such as https://example.com")
    return origins


def _hosts(value: object) -> list[str]:
    matches = [_HOST_PATTERN.fullmatch(text.lower()) for text in _listed(value)]
    if not all(matches):  # to drop a path would allow more than was written
        raise ValueError("expected hosts in ASCII and with no path, such as hooks.example.com")
    return [match["host"] for match in matches if match]


def _size(value: object) -> object:
    if not _SIZE.fullmatch(str(value).strip()):  # pydantic alone would read "1,000" as 1
        raise ValueError("expected a size such as 256 MiB, or a number of bytes")
    return value


def _not_zero(seconds: float | None) -> float | None:
    if seconds == 0:
        raise ValueError('0 could mean "never" or "at once". Write "off", or a duration such as 1s')
    return seconds


def matches(text: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(text.lower(), pattern.lower()) for pattern in patterns)


Size = Annotated[ByteSize, BeforeValidator(_size)]
Duration = Annotated[float, BeforeValidator(parse_duration)]
PositiveDuration = Annotated[float, Field(gt=0), BeforeValidator(parse_duration)]
OptionalDuration = Annotated[
    Duration | None, BeforeValidator(_unless_off), AfterValidator(_not_zero)
]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
TypeNames = Annotated[tuple[str, ...], BeforeValidator(_type_names)]
Origins = Annotated[tuple[str, ...], BeforeValidator(_origins)]
Hosts = Annotated[tuple[str, ...], BeforeValidator(_hosts)]
