"""The terms on which an agent pauses: what its code asks for, over what its table says."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from agentvisor.hosting.host import Host
from agentvisor.model.approvals.fit import check_fit
from agentvisor.model.approvals.policy import Policy
from agentvisor.model.approvals.terms import Rules, Terms
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import InvalidError


def question_rules(host: Host, options: Mapping[str, Any]) -> Rules:
    assert host.attempt is not None
    agent, settings = host.attempt.spec.agent, host.session.settings.approvals
    if "approvers" in options and agent not in settings.guarded:
        raise InvalidError(
            f"agent {agent!r} names approvers, but a state edit could skip its question. Add to "
            f"agentvisor.toml: [approvals.agents.{agent}] and under it guarded = true"
        )
    merged = settings.options_for(agent) | dict(options)
    return Rules(policy=Policy.of(merged) if merged else None)


def fix_terms(host: Host, rules: Rules, value: Any, schema: Any) -> Terms:
    """For a call that has just been reached for the first time. Raises if they cannot be met."""
    assert host.attempt is not None
    requester = host.attempt.requester
    if rules.policy:
        rules.policy.check_quorum(requester)
        for default in rules.policy.default:
            check_fit(jsonable(value), schema, default, what="the default", question="its question")
    elif requester and rules.kind == "question":
        # No run will act as them, and what a project's `auth` returns can hold their tokens.
        requester = requester.evolve(extras={})
    return Terms(**dict(rules), asked_at=datetime.now(UTC), requester=requester)
