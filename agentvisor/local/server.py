"""The HTTP server under the gateway and the local Lambda, closed to other sites' web pages."""

import re
from collections.abc import Callable

from agentvisor.model.settings import CorsSettings
from agentvisor.web import server
from agentvisor.web.server import Refused, Request, Response

__all__ = ["Request", "Response", "Server"]

_LOCAL_HOST = r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"


class Server(server.Server):
    """It also admits the origins that `cors` spells out. A pattern could admit a stranger's."""

    def __init__(
        self, app: Callable[[Request], Response], port: int = 0, cors: CorsSettings | None = None
    ) -> None:
        self._origins = cors.allow_origins if cors else ()
        super().__init__(app, port)

    def admit(self, request: Request) -> None:
        # There is no key, so these two are all that stops a web page from driving the stack:
        # Host against DNS rebinding, and Origin against a plain cross-site request.
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if not re.fullmatch(_LOCAL_HOST, host, re.IGNORECASE):
            raise Refused(403, f"Host {host!r} is refused: this server answers only localhost.")
        if origin is None or origin in self._origins:
            return
        if not re.fullmatch(f"https?://{_LOCAL_HOST}", origin):
            raise Refused(
                403,
                f"Origin {origin!r} is refused: only pages on localhost may call, and those that "
                "cors.allow_origins names in full.",
            )
