"""Checks that a stack can do its job, each of which says how to mend what it finds."""

from collections.abc import Iterator
from functools import partial

from agentvisor.client import Api
from agentvisor.maintenance.doctor import bucket, functions, temporal
from agentvisor.maintenance.doctor.checks import Check, Finding, run_checks
from agentvisor.maintenance.doctor.live import LiveProbe
from agentvisor.temporal.services import Services


def examine(
    services: Services, stack: str | None = None, api: Api | None = None
) -> Iterator[Finding]:
    """With `stack`, the functions' configuration is examined too. With `api`, a probe runs."""
    ready = ("Temporal", "bucket")
    checks = [
        Check("Temporal", partial(temporal.answers, services.temporal), temporal.CONNECT),
        Check(
            "search attributes",
            partial(temporal.has_attributes, services.temporal),
            "Run `agentvisor setup`.",
            needs=("Temporal",),
        ),
        Check(
            "version",
            partial(temporal.reports_backlogs, services),
            temporal.UPGRADE,
            needs=("Temporal",),
        ),
        Check("bucket", partial(bucket.keeps_objects, services.store), bucket.ACCESS),
        Check(
            "create-only puts",
            partial(bucket.honours_create_only, services.store),
            bucket.CREATE_ONLY,
            needs=("bucket",),
        ),
        Check(
            "lifecycle rules",
            partial(bucket.expires_nothing, services.store),
            bucket.LIFECYCLE,
            needs=("bucket",),
        ),
        Check("worker", partial(temporal.has_worker, services), temporal.WORKER, needs=ready),
        Check("guest", partial(functions.loads_agents, services), functions.GUEST),
    ]
    if stack:
        deployed = functions.Deployed(stack)
        checks += [
            Check("functions", partial(deployed.are_sound, services.settings), functions.DRIFT),
            Check(
                "api", partial(deployed.refuses_strangers, services.settings.auth), functions.API
            ),
            Check("concurrency", deployed.has_capacity, functions.QUOTA),
            Check("reach", partial(functions.confines_agents, services.settings), functions.REACH),
        ]
    if api:
        checks += LiveProbe(api, services.settings).checks()
    return run_checks(checks)
