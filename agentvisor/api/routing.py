"""Declaring routes as plain functions from a request to a response.

A view may also take `body` and `options` (its query string). Their annotations are the models that
check them, and what the OpenAPI document says of them.
"""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import anyio
from pydantic import BaseModel
from starlette.responses import Response as Response

from agentvisor.api.request import Request

T = TypeVar("T")
View = Callable[..., Response]


class Route(NamedTuple):
    method: str
    rule: str
    view: View

    @property
    def template(self) -> str:
        """The rule as Starlette and OpenAPI write it."""
        return self.rule.replace("<", "{").replace(">", "}")

    @property
    def group(self) -> str:
        """As the `http.disable_*` keys of `langgraph.json` name it."""
        first, *rest = self.rule.strip("/").split("/")
        if first in ("info", "openapi.json"):
            return "meta"
        return "runs" if {"runs", "approve", "resume", "events"} & {*rest} else first

    @property
    def body(self) -> type[BaseModel] | None:
        return self.view.__annotations__.get("body")

    @property
    def options(self) -> type[BaseModel] | None:
        return self.view.__annotations__.get("options")

    def serve(self, request: Request) -> Response:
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


def respond(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """A lone surrogate, which the clients' parser refuses even as an escape, becomes `?`."""
    text = json.dumps(body, separators=(",", ":"), ensure_ascii=False, default=datetime.isoformat)
    return Response(text.encode(errors="replace"), status, headers, "application/json")


def paged_from(
    found: list[dict[str, Any]], offset: int, limit: int, select: Iterable[str] | None
) -> Response:
    """One page of all that was found, with only the selected fields, if any are."""
    end = offset + limit
    page = [{name: each[name] for name in select or each} for each in found[offset:end]]
    return paged(page, end, len(found))


def paged(items: list[Any], next_offset: int, total: int) -> Response:
    more = {"X-Pagination-Next": str(next_offset)} if next_offset < total else {}
    return respond(items, headers={"X-Pagination-Total": str(total), **more})


def no_content() -> Response:
    return Response(status_code=204)


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Views block. Each has a thread, or those that wait for a run would hold up the rest."""
    return await anyio.to_thread.run_sync(function, *arguments, limiter=anyio.CapacityLimiter(1))
