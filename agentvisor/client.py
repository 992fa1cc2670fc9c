"""A stack's HTTP API, as the command line and `agentvisor.testing` call it."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx

from agentvisor.model.access.users import AS_HEADER
from agentvisor.model.errors import (
    AgentVisorError,
    ConfigError,
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    UnavailableError,
)

Json = dict[str, Any]

_TIMEOUT = httpx.Timeout(60, connect=10)
_POLL_SECONDS = 0.2
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_ERRORS = {401: ForbiddenError, 403: ForbiddenError, 404: NotFoundError, 409: ConflictError}


class Result(NamedTuple):
    """How a run ended."""

    run: Json
    values: Any
    questions: list[Json]


class Api:
    def __init__(
        self, url: str, *, key: str | None = None, token: str | None = None, name: str | None = None
    ) -> None:
        """`name` is `NAME,GROUP,...`, for a stack that authenticates nobody."""
        self.url = _checked(url)
        credentials = {
            "x-api-key": key,
            "authorization": token and f"Bearer {token}",
            AS_HEADER: name and quote(name, safe=",@", errors="replace"),
        }
        headers = {name: value.strip() for name, value in credentials.items() if value}
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise ConfigError("a key or token is one line of ASCII text")
        self._http = httpx.Client(
            base_url=self.url,
            headers=headers,
            timeout=_TIMEOUT,
            verify=httpx.create_ssl_context(),
            trust_env=self.url.host not in _LOOPBACK_HOSTS,  # no proxy can reach this machine's
        )

    def get(self, path: str, **query: Any) -> Any:
        return self._json(self._request("GET", path, query))

    def pages(self, path: str, **query: Any) -> Iterator[Json]:
        """Every item of a list, fetched as it is needed."""
        offset = None
        while True:
            response = self._request("GET", path, query | {"offset": offset})
            yield from self._json(response)
            if not (offset := response.headers.get("x-pagination-next")):
                return

    def post(
        self, path: str, body: Any = None, headers: Mapping[str, str] | None = None, **query: Any
    ) -> Any:
        return self._json(self._request("POST", path, query, json.dumps(body), headers))

    def delete(self, path: str) -> None:
        self._request("DELETE", path, {})

    def preflight(self, path: str) -> int:
        """The status that a browser would get."""
        headers = {"origin": "http://localhost", "access-control-request-method": "GET"}
        request = httpx.Request(
            "OPTIONS", self._http.build_request("GET", path).url, headers=headers
        )
        request.extensions["timeout"] = _TIMEOUT.as_dict()
        with self._reaching():
            return self._http.send(request).status_code

    def answer(self, thread_id: str, question_id: str, answer: Any, **options: Any) -> Json:
        """The run, or else a receipt, which has an `outcome`."""
        path = f"{thread_path(thread_id)}/approve"
        run: Json = self.post(path, answer, interrupt_id=question_id, **options)
        return run

    def events(self, run: Json) -> Iterator[tuple[str, Any]]:
        """All of a run's events, through any reconnection."""
        from langgraph_sdk.client import SyncHttpClient  # slow to import

        path, from_start = f"{_run_path(run)}/stream", {"Last-Event-ID": "-1"}
        with self._reaching():
            try:
                for part in SyncHttpClient(self._http).stream(path, "GET", headers=from_start):
                    yield part.event, part.data
            except httpx.HTTPStatusError as error:
                raise _refusal(error.response) from None

    def result(self, run: Json) -> Result:
        """Waits for the run to end."""
        path = _run_path(run)
        while (run := self.get(path))["status"] in ("pending", "running"):
            time.sleep(_POLL_SECONDS)
        values = self.get(f"{path}/join") if run["status"] == "success" else None
        questions = values.pop("__interrupt__", []) if isinstance(values, dict) else []
        if run["error"] and unused_answers(run):  # what is open now may be another question
            questions = open_questions(self.get(thread_path(run["thread_id"])))
        return Result(run, values, questions)

    def _request(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any],
        body: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        with self._reaching():
            response = self._http.request(
                method,
                path,
                params={name: value for name, value in query.items() if value is not None},
                content=body,
                headers={"content-type": "application/json", **(headers or {})},
            )
            if response.status_code == 303:  # a large body, in S3, which must not get the key
                paging = {n: v for n, v in response.headers.items() if n.startswith("x-pagination")}
                response = httpx.get(response.headers["location"], timeout=_TIMEOUT)
                response.headers.update(paging)
        if not response.is_success:
            raise _refusal(response)
        return response

    def _json(self, response: httpx.Response) -> Any:
        try:
            return response.json() if response.content else None
        except ValueError:
            raise ConfigError(f"{self.url} does not answer as AgentVisor's API does") from None

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            is_local = self.url.host in _LOOPBACK_HOSTS
            hint = ". Is `agentvisor dev` running?" if is_local else ""
            raise UnavailableError(f"{self.url} did not answer: {error}{hint}") from None


def unused_answers(run: Json) -> list[str]:
    """The ids of the questions that they were given for."""
    used = (run["answered"] or {}).get("used", {})
    return [name for name, is_used in used.items() if is_used is False]


def thread_path(thread_id: str) -> str:
    if thread_id in ("", ".", "..") or "/" in thread_id:  # it would name some other route
        raise InvalidError(f"no route can name a thread whose id is {thread_id!r}")
    return f"/threads/{quote(thread_id, safe='', errors='replace')}"


def open_questions(thread: Json) -> list[Json]:
    return [question for asked in thread["interrupts"].values() for question in asked]


def _run_path(run: Json) -> str:
    return f"{thread_path(run['thread_id'])}/runs/{run['run_id']}"


def _checked(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise ConfigError(f"{url!r} is not a URL: {error}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ConfigError(f"the API's URL must start with http:// or https://, not {url!r}")
    return parsed


def _refusal(response: httpx.Response) -> AgentVisorError:
    status = response.status_code
    try:
        body = response.json()
        detail = str(body.get("detail") or body["message"])  # the gateway's own say `message`
    except (ValueError, AttributeError, KeyError, httpx.ResponseNotRead):
        detail = f"{response.url.host} answered {status} {response.reason_phrase}"
    if status in (429, 502, 503, 504):
        return UnavailableError(detail)
    other = InvalidError if response.is_client_error else AgentVisorError
    return _ERRORS.get(status, other)(detail)
