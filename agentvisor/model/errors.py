"""Errors, one for each thing that a caller can do next."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar


class AgentVisorError(Exception):
    """The root of every error that AgentVisor raises. Its text is fit to show to a person."""

    code: ClassVar[str] = "error"


class ConfigError(AgentVisorError):
    """A setting, a config file or the deployment is wrong. Mend it and start again."""

    code = "config"


class InvalidError(AgentVisorError, ValueError):
    """The request or value can never be accepted as it is. Nothing was changed."""

    code = "invalid"


class TooLargeError(InvalidError):
    """A value is past a stated limit. Nothing was changed."""

    code = "too_large"


class ForbiddenError(AgentVisorError):
    """The caller is known, and may not do this. Nothing was changed."""

    code = "forbidden"


class NotFoundError(AgentVisorError, LookupError):
    """The thread, run or checkpoint does not exist, or no longer does."""

    code = "not_found"


class ConflictError(AgentVisorError):
    """Someone else got there first. Read the thread again before deciding what to do."""

    code = "conflict"


class UnavailableError(AgentVisorError):
    """S3, Temporal or Lambda did not answer. The operation may or may not have happened."""

    code = "unavailable"


class BucketRefusalError(ConfigError, UnavailableError):
    """The bucket refuses these credentials. That is no fault of an agent's, and it may pass."""

    code = UnavailableError.code


class OverloadedError(AgentVisorError):
    """Too much is waiting already. Nothing was changed: try again later."""

    code = "overloaded"


class DamageError(AgentVisorError):
    """A stored object is missing or corrupt. The text names it."""

    code = "damage"


_BY_CODE = {
    error.code: error
    for error in (
        ConfigError,
        InvalidError,
        TooLargeError,
        ForbiddenError,
        NotFoundError,
        ConflictError,
        UnavailableError,
        OverloadedError,
        DamageError,
    )
}


def error_from(code: str | None, message: str) -> AgentVisorError:
    """Rebuild an error that travelled from another process as its code and text."""
    return _BY_CODE.get(code or "", AgentVisorError)(message)


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the imports of an optional dependency."""
    try:
        yield
    except ImportError as error:
        raise ConfigError(
            f"{purpose} needs the {extra!r} extra ({error}). {how_to_install(extra)}"
        ) from error


def how_to_install(extra: str) -> str:
    return f"In AgentVisor's checkout: pip install '.[{extra}]'"
