"""Telling a run's webhook that it has ended or paused, signed as Standard Webhooks specifies."""

import asyncio
import base64
import binascii
import logging
import ssl
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from standardwebhooks import Webhook
from temporalio.exceptions import ApplicationError

from agentvisor.aws import read_secret
from agentvisor.model.errors import ConfigError, NotFoundError
from agentvisor.model.runs import RunRecord, RunRequest, RunStatus, StatusView
from agentvisor.model.threads import assistant_id
from agentvisor.storage import documents, keys
from agentvisor.storage.archived_store import ArchivedStore, Known
from agentvisor.storage.results import find_result, read_values
from agentvisor.storage.run_documents import read_failure, read_request
from agentvisor.temporal.pointers import AttemptPointers
from agentvisor.temporal.services import Services
from agentvisor.workflow.messages import Notice

MAX_VALUES_BYTES = 2**20
_SECONDS = 5
_SECRET_PREFIX = "whsec_"
_MIN_KEY_BYTES = 24
_GONE = 410
_NEXT_CHANCE = timedelta(seconds=_SECONDS)

# A quarter of a worker's slots, so that slow receivers leave the rest to runs.
_deliveries = threading.Semaphore(16)

logger = logging.getLogger(__name__)


def notify(services: Services, notice: Notice) -> None:
    """Raises if it should be tried again. Temporal keeps the error, so it never quotes the URL."""
    settings = services.settings.webhooks
    store = _store_of(services, notice)
    request = read_request(store, notice.run_id)
    record = documents.read(store, keys.run_record(notice.run_id), RunRecord)
    if request is None or record is None or record.deleted or not request.spec.webhook:
        return
    if settings.problem_with(request.spec.webhook):
        logger.warning("run %s: this worker's settings do not allow its webhook", notice.run_id)
        raise ApplicationError("the worker's settings do not allow the webhook")
    payload = _payload(services, notice, request, record)
    send(request.spec.webhook, str(settings.secret), notice.run_id, payload)


def send(url: str, secret: str, message_id: str, payload: dict[str, Any]) -> None:
    body = documents.to_json(payload)
    headers = _signed(secret, message_id, body)
    if not _deliveries.acquire(blocking=False):
        raise ApplicationError("other deliveries are under way", next_retry_delay=_NEXT_CHANCE)
    try:
        status = post(url, headers, body)
    except Exception as error:  # its text may quote the URL
        problem = f"the webhook failed with {type(error).__name__}"
    else:
        if 200 <= status < 300 or status == _GONE:
            return
        problem = f"the webhook answered {status}"
    finally:
        _deliveries.release()
    logger.warning("message %s: %s", message_id, problem)
    raise ApplicationError(problem)


def post(url: str, headers: dict[str, str], body: bytes, seconds: float = _SECONDS) -> int:
    """The response's status. `seconds` bounds the whole exchange, however slowly bytes arrive."""
    import httpx  # slow to import, and most workers never send a webhook

    async def exchange() -> int:
        # A bare transport, unlike a client, follows no redirect and uses no proxy, so only the
        # host that was checked is reached. Nor does it log the URL, or read the response's body.
        async with httpx.AsyncHTTPTransport(verify=ssl.create_default_context()) as transport:
            request = httpx.Request("POST", url, headers=headers, content=body)
            response = await asyncio.wait_for(transport.handle_async_request(request), seconds)
            await response.aclose()
            return response.status_code

    # `asyncio.run` would go on to wait for a name lookup that hangs.
    with closing(asyncio.new_event_loop()) as loop:
        return loop.run_until_complete(exchange())


def _store_of(services: Services, notice: Notice) -> ArchivedStore:
    """A webhook can be tried for longer than its run stays out of the archive."""
    return ArchivedStore(services.store_of(notice), Known())


def _signed(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "Content-Type": "application/json",
        "User-Agent": "agentvisor",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(_key(secret)).sign(message_id, now, body.decode()),
    }


def _payload(
    services: Services, notice: Notice, request: RunRequest, record: RunRecord
) -> dict[str, Any]:
    store, status_view, error = _store_of(services, notice), StatusView(), None
    if record.status is RunStatus.SUCCESS:
        status_view = _result(services, notice, record.attempts[-1].number)
    elif record.status is not RunStatus.INTERRUPTED:
        error = read_failure(store, record).model_dump(exclude={"traceback"})
    return {
        "type": "run.paused" if status_view.waiting else "run.ended",
        "run_id": record.run_id,
        "thread_id": notice.thread_id,
        "assistant_id": request.spec.assistant_id or assistant_id(request.spec.agent),
        "graph_id": request.spec.agent,
        "status": record.status,
        "metadata": request.spec.metadata,
        "created_at": request.created_at,
        "updated_at": record.updated_at,
        "webhook_sent_at": datetime.now(UTC),
        "values": status_view.values,
        "interrupts": [asked.shown() for asked in status_view.questions],
        "error": error,
        "answered": request.answered(record),
    }


def _result(services: Services, notice: Notice, attempt: int) -> StatusView:
    """With no values if they are more than a receiver is likely to take, or are no longer kept."""
    with suppress(NotFoundError):
        log = services.open_log(notice, AttemptPointers(services.workflows, notice.thread_id))
        store = _store_of(services, notice)
        result = find_result(log, store, notice.run_id, attempt) or StatusView()
        if result.values_id is None:
            return result
        with suppress(NotFoundError):
            values = read_values(log, result.values_id)
            if len(documents.to_json(values)) <= MAX_VALUES_BYTES:
                return result.evolve(values=values)
        return result
    return StatusView()


def _key(secret: str) -> bytes:
    """`secret` is the key itself, or names it in Secrets Manager."""
    if not secret.startswith(_SECRET_PREFIX):
        secret = read_secret(secret, max_age=60).strip()
    with suppress(binascii.Error):
        key = base64.b64decode(secret.removeprefix(_SECRET_PREFIX), validate=True)
        if len(key) >= _MIN_KEY_BYTES:
            return key
    raise ConfigError(f"webhooks.secret must hold {_MIN_KEY_BYTES} bytes or more, in base64")
