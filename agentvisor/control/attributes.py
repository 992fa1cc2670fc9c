"""The search attributes by which lists and scheduled jobs select threads."""

from typing import Any

from temporalio.common import SearchAttributeKey, SearchAttributePair

from agentvisor.model.threads import ThreadSummary

STATUS = SearchAttributeKey.for_keyword("AgentVisorStatus")
AGENT = SearchAttributeKey.for_keyword("AgentVisorAgent")
UPDATED_AT = SearchAttributeKey.for_datetime("AgentVisorUpdatedAt")

SEARCH_ATTRIBUTES = {STATUS.name: "Keyword", AGENT.name: "Keyword", UPDATED_AT.name: "Datetime"}


def attributes_of(summary: ThreadSummary) -> list[SearchAttributePair[Any]]:
    return [
        SearchAttributePair(STATUS, summary.status.value),
        SearchAttributePair(AGENT, summary.agent or ""),
        SearchAttributePair(UPDATED_AT, summary.updated_at),
    ]
