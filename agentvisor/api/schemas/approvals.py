"""What the routes for approvals, events and the audit trail accept."""

import re
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, RootModel

from agentvisor.api.request import parse_json
from agentvisor.api.schemas.common import MAX_PAGE, Model

MAX_AUDIT_PAGE = 20_000


def _timestamp(text: str) -> datetime:
    """In a query, the + of an offset that was not escaped arrives as a space."""
    moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", text))
    if moment.tzinfo is None:
        raise ValueError(f"{text} has no time zone: write it as {moment.isoformat()}Z for UTC")
    return moment


Time = Annotated[datetime, BeforeValidator(_timestamp)]


class InboxOptions(Model):
    limit: int = Field(default=50, ge=1, le=MAX_PAGE)
    offset: str = Field(
        default="0",
        pattern=r"^([0-9]{1,3}|1000|[0-9]{12}[0-9a-f-]{0,120}|-[0-9a-f-]{1,120})$",
        description="The last page's X-Pagination-Next, or a count up to 1000",
    )
    graph_id: str | None = None
    thread_id: str | None = None
    held: bool = Field(default=False, description="Also list those of threads that are busy")
    metadata: Annotated[dict[str, Any], BeforeValidator(partial(parse_json, what="it"))] = Field(
        default_factory=dict, description="As JSON. It picks among the threads that the caller sees"
    )


class AuditOptions(Model):
    since: Time | None = None
    until: Time | None = Field(default=None, description="Rows of this time are left out")
    by: str | None = None
    thread_id: str | None = None
    format: Literal["json", "csv"] = "json"
    limit: int = Field(default=1000, ge=1, le=MAX_AUDIT_PAGE)
    offset: str = Field(
        default="",
        pattern=r"^([0-9]{4}-[0-9]{2}-[0-9]{2}/[0-9a-f.~-]{1,40})?$",
        description="The last page's X-Pagination-Next",
    )


class EventOptions(Model):
    wait_id: str | None = Field(default=None, description="Refuse it unless this wait is open")


class EventBody(RootModel[Any]):
    """The event, as it is."""
