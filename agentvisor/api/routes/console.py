"""The console's static files. They are public, and hold no data.

`make console` builds the script and the style sheet. Every link in them is
relative, so they work under any prefix, such as a stage's `/v1`.
"""

import hashlib
from functools import cache
from pathlib import Path

from agentvisor.api.request import Request
from agentvisor.api.routing import Response, Routes
from agentvisor.model.errors import NotFoundError

routes = Routes()

FOLDER = Path(__file__).parents[1] / "console"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FOREVER = "public, max-age=31536000, immutable"


@routes.add("GET", "/console")
def get_page(request: Request) -> Response:
    if request.raw_path.endswith("/"):  # where its relative links would lead astray
        return Response(status_code=308, headers={"Location": "../console"})
    page = (FOLDER / "index.html").read_text("utf-8").replace("{edition}", _edition())
    return _static(page, "text/html", "no-cache")


@routes.add("GET", "/console/<edition>/<name>")
def get_asset(request: Request) -> Response:
    name = request.path["name"]
    if request.path["edition"] != _edition() or name not in _assets():
        raise NotFoundError("the console has no such file: reload its page")
    return _static(_assets()[name], _MEDIA_TYPES[Path(name).suffix], _FOREVER)


def _static(text: str, media_type: str, caching: str) -> Response:
    headers = {
        "Cache-Control": caching,
        "Content-Security-Policy": POLICY,
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(text, 200, headers, f"{media_type}; charset=utf-8")


@cache
def _assets() -> dict[str, str]:
    return {path.name: path.read_text("utf-8") for path in sorted(FOLDER.glob("built/[!.]*"))}


@cache
def _edition() -> str:
    """Part of each asset's path, so a browser fetches it once and never mixes two releases."""
    return hashlib.sha256(repr(_assets()).encode()).hexdigest()[:12]
