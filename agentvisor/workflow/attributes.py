"""The search attributes by which lists and scheduled jobs select threads."""

import hashlib
from datetime import datetime
from typing import Any

from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes

from agentvisor.model.threads import NEVER, ThreadStatus, ThreadSummary, assistant_id

NO_TTL = NEVER.replace(year=NEVER.year + 1)

STATUS = SearchAttributeKey.for_keyword("AgentVisorStatus")
AGENT = SearchAttributeKey.for_keyword("AgentVisorAgent")
OWNER = SearchAttributeKey.for_keyword("AgentVisorOwner")
LABELS = SearchAttributeKey.for_keyword_list("AgentVisorLabels")
CREATED_AT = SearchAttributeKey.for_int("AgentVisorCreatedAt")
"""In milliseconds, since a SQL server has room for only three Datetimes."""
UPDATED_AT = SearchAttributeKey.for_datetime("AgentVisorUpdatedAt")
COMPACT_AT = SearchAttributeKey.for_datetime("AgentVisorCompactAt")
EXPIRES_AT = SearchAttributeKey.for_datetime("AgentVisorExpiresAt")

SEARCH_ATTRIBUTES = {
    STATUS.name: "Keyword",
    AGENT.name: "Keyword",
    OWNER.name: "Keyword",
    LABELS.name: "KeywordList",
    CREATED_AT.name: "Int",
    UPDATED_AT.name: "Datetime",
    COMPACT_AT.name: "Datetime",
    EXPIRES_AT.name: "Datetime",
}


def agent_label(assistant: str | None) -> str:
    """Stands for the assistant that last ran. It needs no key, as an id is not content."""
    return hashlib.sha256(ascii(assistant).encode()).hexdigest()[:16]


def graph_label(agent: str) -> str:
    """Stands for the agent, where the assistant that last ran was not its default one."""
    return agent_label(f"graph {agent}")


def _run_labels(summary: ThreadSummary) -> list[str]:
    if summary.agent and summary.assistant_id:
        return [agent_label(summary.assistant_id), graph_label(summary.agent)]
    return [agent_label(summary.agent and assistant_id(summary.agent))]


def listed_label(edition: str) -> str:
    """On a paused thread whose questions are in the index of approvals."""
    return f"listed{edition}"


def _labels(summary: ThreadSummary) -> list[str]:
    edition = summary.listed_under if summary.status is ThreadStatus.INTERRUPTED else None
    return [*_run_labels(summary), *summary.labels, *([listed_label(edition)] if edition else [])]


def milliseconds(time: datetime) -> int:
    return int(time.timestamp() * 1000)


def values_of(summary: ThreadSummary) -> dict[SearchAttributeKey[Any], Any]:
    """Each always has a value, so one that is not registered fails the start and not a run."""
    return {
        STATUS: summary.status.value,
        AGENT: summary.agent or "",
        OWNER: summary.owner or "",
        LABELS: _labels(summary),
        CREATED_AT: milliseconds(summary.created_at),
        UPDATED_AT: summary.updated_at,
        COMPACT_AT: summary.compact_at or NEVER,
        EXPIRES_AT: summary.expires_at or NO_TTL,
    }


def attributes_of(summary: ThreadSummary) -> TypedSearchAttributes:
    return TypedSearchAttributes(
        [SearchAttributePair(*item) for item in values_of(summary).items()]
    )
