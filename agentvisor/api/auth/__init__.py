"""Who gets in. Each mode turns a request into a `Caller`, or refuses it."""

from collections.abc import Callable

from starlette.requests import HTTPConnection

from agentvisor.api.auth.caller import Caller, UnauthenticatedError
from agentvisor.api.invocation import Invocation
from agentvisor.model.settings import AuthSettings
from agentvisor.model.users import User

Authenticator = Callable[[HTTPConnection], Caller]


def authenticator(settings: AuthSettings, *, has_project_auth: bool = False) -> Authenticator:
    by_credential = _by_credential(settings, has_project_auth)

    def identify(request: HTTPConnection) -> Caller:
        user = Invocation.of(request.scope).acting_for
        if user is None:
            return by_credential(request)
        if not user:
            return Caller(None)
        return Caller.of(User.model_validate_json(user), settings.approve_scope)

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
            return _iam_caller
        case "custom" if not has_project_auth:
            return _closed('auth.mode is custom, and langgraph.json has no "auth"')
        case _:
            return lambda _: Caller(None)


def is_public(method: str, rule: str) -> bool:
    """A public route gets no caller, and so can reach no thread."""
    is_static = rule == "/console" or rule.startswith("/console/")
    return method == "OPTIONS" or (method in ("GET", "HEAD") and (rule == "/ok" or is_static))


def _iam_caller(request: HTTPConnection) -> Caller:
    """The gateway has checked the signature. If it was not set up to, it names nobody."""
    identity = Invocation.of(request.scope).context.get("identity") or {}
    if not identity.get("userArn"):
        raise UnauthenticatedError("sign the request with AWS Signature Version 4")
    return Caller.of(User(identity=identity["userArn"]))


def _closed(problem: str) -> Authenticator:
    def refuse(_: HTTPConnection) -> Caller:
        raise UnauthenticatedError(f"this API lets nobody in: {problem}")

    return refuse
