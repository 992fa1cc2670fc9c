"""A project's `langgraph_sdk.Auth`. Only this file reads that class's private attributes."""

import inspect
import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

from langgraph_sdk import Auth as Auth
from langgraph_sdk.auth.types import AuthContext, StudioUser
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request

from agentvisor.api.auth.caller import RefusedError, UnauthenticatedError
from agentvisor.api.routing import in_thread
from agentvisor.model.access.filters import MetadataFilter
from agentvisor.model.access.users import AuthUser, User
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import AgentVisorError, ConfigError, ForbiddenError

_PARAMETERS = (
    "request", "body", "path", "method", "path_params", "query_params", "headers", "authorization",
    "scope", "scopes", "user",
)  # fmt: skip
_FIELDS = ("identity", "permissions", "display_name", "is_authenticated")
_IDS = ("thread_id", "run_id", "assistant_id")
_SCHEME = "Bearer"
"""The challenge of a 401 that has none, on which the console asks for a token."""
_STUDIO = User(identity="langgraph-studio-user", extras={"kind": "StudioUser"})

logger = logging.getLogger(__name__)


class Handlers:
    """With `has_studio`, a request that says it is from LangGraph Studio is believed."""

    def __init__(self, auth: Auth, *, has_studio: bool) -> None:
        if auth._authenticate_handler is None:
            raise ConfigError('"auth.path" names an Auth that has no @auth.authenticate handler')
        self._authenticate: Any = auth._authenticate_handler
        self._on = {**auth._handlers, ("*", "*"): auth._global_handlers}
        self._has_studio = has_studio
        self._parameters = inspect.signature(self._authenticate).parameters
        for name, parameter in self._parameters.items():
            is_variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            if name not in _PARAMETERS and parameter.default is parameter.empty and not is_variadic:
                raise ConfigError(
                    f"the @auth.authenticate handler takes {name!r}, and can be given only "
                    + ", ".join(_PARAMETERS)
                )

    async def authenticate(self, http: Request, path_params: dict[str, Any]) -> tuple[User, Any]:
        """The user as runs store them, and as the project's code sees them."""
        if self._has_studio and http.headers.get("x-auth-scheme") == "langsmith":
            return _STUDIO, self.shown(_STUDIO)
        offered = {
            "request": http,
            "body": _parsed(await http.body()) if "body" in self._parameters else None,
            "path": http.scope["path"],
            "method": http.method,
            "path_params": path_params,
            "query_params": http.query_params,
            "headers": dict(http.headers.raw),
            "authorization": http.headers.get("authorization"),
            "scope": http.scope,
            "scopes": list(getattr(http.scope.get("auth"), "scopes", ())),
            "user": http.scope.get("user"),
        }
        given = {name: offered[name] for name in self._parameters if name in offered}
        with _running("@auth.authenticate", _unknown):
            if inspect.iscoroutinefunction(self._authenticate):
                result = self._authenticate(**given)
            else:
                result = await in_thread(lambda: self._authenticate(**given))
            result = await result if inspect.isawaitable(result) else result
        return _user_from(result)

    def shown(self, user: User) -> Any:
        if self._has_studio and user == _STUDIO:
            return StudioUser(user.identity, is_authenticated=True)
        return AuthUser.of(user)

    async def authorize(
        self, user: Any, resource: str, action: str, value: dict[str, Any]
    ) -> MetadataFilter:
        """Only the most specific handler is asked. With none, the call is allowed."""
        keys = (resource, action), (resource, "*"), ("*", action), ("*", "*")
        handler = next((found[-1] for key in keys if (found := self._on.get(key))), None)
        if handler is None:
            return MetadataFilter()
        for name in _IDS:
            with suppress(ValueError):  # a thread's id need not be a UUID here
                if isinstance(text := value.get(name), str) and str(UUID(text)) == text:
                    value[name] = UUID(text)
        context = AuthContext(list(user.permissions), user, resource, action)  # type: ignore[arg-type]
        with _running(f"@auth.on ({resource}.{action})", ForbiddenError):
            verdict = await handler(ctx=context, value=value)
        if verdict is False:
            raise ForbiddenError(f"the caller may not do {resource}.{action}")
        if verdict is None or verdict is True:
            return MetadataFilter()
        if not isinstance(verdict, Mapping):
            kind = type(verdict).__name__
            raise ConfigError(f"an auth handler returned a {kind}, not None, a bool or a filter")
        return MetadataFilter(jsonable(verdict))


class _ReturnedUser(AuthUser):
    """The user's fields, and any other attribute of the object that `authenticate` returned."""

    _returned: object = None

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name) if name in self else getattr(self._returned, name)


def _user_from(result: Any) -> tuple[User, Any]:
    permissions, returned = result if _is_pair(result) else (None, result)
    fields = _fields_of(returned)
    if not fields or not fields.get("is_authenticated", True):
        raise _unknown("the project's @auth.authenticate handler knows no such user")
    identity = jsonable(fields.get("identity"))
    if identity == "" or type(identity) not in (str, int):
        raise ConfigError("the @auth.authenticate handler returned a user with no identity")
    permissions = (fields.get("permissions") if permissions is None else permissions) or ()
    if isinstance(permissions, str):
        raise ConfigError("the @auth.authenticate handler must return permissions as a list")
    extras = {name: value for name, value in fields.items() if name not in _FIELDS}
    user = User(
        identity=str(identity),
        permissions=tuple(map(str, jsonable(permissions))),
        display_name=str(fields.get("display_name") or "") or None,
        extras=jsonable(extras),
    )
    shown = _ReturnedUser({**(AuthUser.of(user) or {}), **extras})
    shown._returned = None if isinstance(returned, str | Mapping) else returned
    return user, shown


def _unknown(text: str) -> UnauthenticatedError:
    return UnauthenticatedError(text, _SCHEME)


def _is_pair(result: Any) -> bool:
    return type(result) is tuple and len(result) == 2


def _fields_of(user: Any) -> dict[str, Any]:
    if not user:
        return {}
    if isinstance(user, str):
        return {"identity": user}
    if isinstance(user, Mapping | BaseModel):
        return dict(user)
    public = {n: value for n, value in getattr(user, "__dict__", {}).items() if n[0] != "_"}
    return {"identity": None} | public | {n: getattr(user, n) for n in _FIELDS if hasattr(user, n)}


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return {}


@contextmanager
def _running(name: str, refusal: Callable[[str], AgentVisorError]) -> Iterator[None]:
    """Whatever a handler raises, the call goes no further. A failed `assert` is a `refusal`."""
    try:
        yield
    except (Auth.exceptions.HTTPException, HTTPException) as error:
        headers = error.headers or (
            {"WWW-Authenticate": _SCHEME} if error.status_code == 401 else {}
        )
        raise RefusedError(error.status_code, jsonable(error.detail), headers) from None
    except AssertionError as error:
        raise refusal(str(error) or f"the project's {name} handler refused the call") from None
    except (Exception, SystemExit) as error:
        logger.exception("the project's %s handler failed", name)
        kind = type(error).__name__  # its text may quote a credential
        raise ConfigError(f"the project's {name} handler raised {kind}: see the log") from None
