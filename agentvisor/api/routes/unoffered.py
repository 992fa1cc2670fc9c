"""The protocol's routes that are not offered. Each says so, where a 404 would mislead."""

from typing import NoReturn

from agentvisor.api.errors import UnsupportedError
from agentvisor.api.request import Request
from agentvisor.api.routing import Route, View

_PARTS = {
    "the second streaming protocol": (
        "POST /threads/<thread_id>/commands",
        "GET POST /threads/<thread_id>/stream/events",
    ),
    "joining a run without naming its thread": ("GET /runs/<run_id>/stream",),
    "patching a checkpoint's metadata": ("PATCH /threads/<thread_id>/state",),
}


def _refusing(part: str) -> View:
    def refuse(_: Request) -> NoReturn:
        raise UnsupportedError(f"{part} is not supported")

    return refuse


routes = [
    Route(method, rule, _refusing(part))
    for part, lines in _PARTS.items()
    for *methods, rule in map(str.split, lines)
    for method in methods
]
