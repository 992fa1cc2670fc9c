"""Which web pages may read the API's responses."""

from collections.abc import Mapping

from agentvisor.model.settings import CorsSettings

_METHODS = "GET, POST, PUT, PATCH, DELETE"
_EXPOSED = (
    "Content-Location, Location, Retry-After, WWW-Authenticate, X-Ignored-Fields, "
    "X-Pagination-Next, X-Pagination-Total"
)


def cors_headers(settings: CorsSettings, method: str, given: Mapping[str, str]) -> dict[str, str]:
    """Cookies are never allowed: every credential that the API takes is a header."""
    if not settings.allow_origins:
        return {}
    origin = given.get("origin", "")
    if not settings.allows(origin):
        return {"Vary": "Origin"}
    headers = {"Vary": "Origin", "Access-Control-Allow-Origin": origin}
    if method != "OPTIONS":
        return headers | {"Access-Control-Expose-Headers": _EXPOSED}
    asked = given.get("access-control-request-headers", "")
    return headers | {
        "Access-Control-Allow-Methods": _METHODS,
        "Access-Control-Allow-Headers": " ".join(asked.split()),
        "Access-Control-Max-Age": "600",
    }
