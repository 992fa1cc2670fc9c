"""Who gets in. Each mode turns a request into a `Caller`, or refuses it."""

import re
from collections.abc import Callable
from functools import partial
from urllib.parse import unquote

from starlette.requests import HTTPConnection

from agentvisor.api.auth.caller import Caller, UnauthenticatedError
from agentvisor.api.invocation import Invocation
from agentvisor.approvals import links
from agentvisor.model.access.users import AS_HEADER, User
from agentvisor.model.errors import ForbiddenError
from agentvisor.model.settings import AuthSettings

Authenticator = Callable[[HTTPConnection], Caller]

_SESSION = re.compile(r"arn:([\w-]+):sts::(\d+):assumed-role/([^/]+)/.+")


def authenticator(settings: AuthSettings, *, has_project_auth: bool = False) -> Authenticator:
    by_credential = _by_credential(settings, has_project_auth)

    def identify(request: HTTPConnection) -> Caller:
        user = Invocation.of(request.scope).acting_for
        if user is None:
            if AS_HEADER in request.headers and settings.mode != "none":
                raise ForbiddenError(
                    "--as is for `agentvisor dev`: here a credential names the caller"
                )
            return by_credential(request)
        if not user:
            return Caller(None)
        return Caller.of(User.model_validate_json(user), settings)

    return identify


def _by_credential(settings: AuthSettings, has_project_auth: bool) -> Authenticator:
    """Settings that are incomplete let nobody in. Each mode loads only the libraries it needs."""
    if problem := settings.problem:
        return _closed(problem)
    match settings.mode:
        case "api_key":
            from agentvisor.api.auth.api_keys import ApiKeys

            return ApiKeys(str(settings.api_key_secret)).identify
        case "jwt":
            from agentvisor.api.auth.tokens import Tokens

            return Tokens(settings).identify
        case "iam":
            return partial(_iam_caller, settings)
        case "custom" if not has_project_auth:
            return _closed('auth.mode is custom, and langgraph.json has no "auth"')
        case _:
            return partial(_self_named, settings)


def is_public(method: str, rule: str) -> bool:
    """A public route gets no caller."""
    is_static = rule == "/console" or rule.startswith("/console/")
    if method in ("GET", "POST") and rule == links.PATH:  # whose token is the credential
        return True
    return method == "OPTIONS" or (method in ("GET", "HEAD") and (rule == "/ok" or is_static))


def _iam_caller(settings: AuthSettings, request: HTTPConnection) -> Caller:
    """The gateway has checked the signature. If it was not set up to, it names nobody."""
    identity = Invocation.of(request.scope).context.get("identity") or {}
    if not identity.get("userArn"):
        raise UnauthenticatedError("sign the request with AWS Signature Version 4")
    # A session's role is its group. IAM decides who may call, so no approve scope is asked for.
    session = _SESSION.fullmatch(identity["userArn"])
    roles = (f"arn:{session[1]}:iam::{session[2]}:role/{session[3]}",) if session else ()
    user = User(identity=identity["userArn"], groups=roles)
    return Caller.of(user, settings)._replace(lacks_scope=None)


def _self_named(settings: AuthSettings, request: HTTPConnection) -> Caller:
    name, *permissions = (unquote(n).strip() for n in request.headers.get(AS_HEADER, "").split(","))
    if not name:
        return Caller(None)
    return Caller.of(User(identity=name, permissions=tuple(permissions)), settings)


def _closed(problem: str) -> Authenticator:
    def refuse(_: HTTPConnection) -> Caller:
        raise UnauthenticatedError(f"this API lets nobody in: {problem}")

    return refuse
