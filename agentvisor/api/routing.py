"""Declaring routes as plain functions from a request to a response."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from aws_lambda_powertools.event_handler import Response

from agentvisor.api.request import Request

View = Callable[[Request], Response[str]]


class Route(NamedTuple):
    method: str
    rule: str
    view: View


class Routes(list[Route]):
    def add(self, method: str, rule: str) -> Callable[[View], View]:
        def register(view: View) -> View:
            self.append(Route(method, rule, view))
            return view

        return register


def respond(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response[str]:
    text = json.dumps(body, separators=(",", ":"), default=datetime.isoformat)
    return Response(status, "application/json", text, headers)


def paged(items: list[Any], next_offset: int, total: int) -> Response[str]:
    more = {"X-Pagination-Next": str(next_offset)} if next_offset < total else {}
    return respond(items, headers={"X-Pagination-Total": str(total), **more})


def no_content() -> Response[str]:
    return Response(204, body="")
