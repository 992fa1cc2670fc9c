"""Declaring routes as plain functions from a request to a response.

A view may also take `body` and `options` (its query string). Their annotations are the models that
check them, and what the OpenAPI document says of them.
"""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from aws_lambda_powertools.event_handler import Response
from pydantic import BaseModel

from agentvisor.api.request import Request

View = Callable[..., Response[str]]


class Route(NamedTuple):
    method: str
    rule: str
    view: View

    @property
    def body(self) -> type[BaseModel] | None:
        return self.view.__annotations__.get("body")

    @property
    def options(self) -> type[BaseModel] | None:
        return self.view.__annotations__.get("options")

    def serve(self, request: Request) -> Response[str]:
        given = {"options": request.query(self.options)} if self.options else {}
        if self.body:
            given["body"] = request.body(self.body)
        return self.view(request, **given)


class Routes(list[Route]):
    def add(self, method: str, rule: str) -> Callable[[View], View]:
        def register(view: View) -> View:
            self.append(Route(method, rule, view))
            return view

        return register


def respond(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response[str]:
    """A lone surrogate, which the clients' parser refuses even as an escape, becomes `?`."""
    text = json.dumps(body, separators=(",", ":"), ensure_ascii=False, default=datetime.isoformat)
    return Response(status, "application/json", text.encode(errors="replace").decode(), headers)


def paged(items: list[Any], next_offset: int, total: int) -> Response[str]:
    more = {"X-Pagination-Next": str(next_offset)} if next_offset < total else {}
    return respond(items, headers={"X-Pagination-Total": str(total), **more})


def no_content() -> Response[str]:
    return Response(204, body="")
