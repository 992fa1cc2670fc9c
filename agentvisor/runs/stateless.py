"""The thread that is made for a run which names none."""

from agentvisor.model.runs import RunSpec
from agentvisor.model.settings import Settings
from agentvisor.model.threads import MAX_TTL_SECONDS, ThreadTtl

_SECONDS = 3600


def disposable_ttl(settings: Settings, spec: RunSpec) -> ThreadTtl:
    """How long the thread outlives its run, if nobody deletes it sooner."""
    # A webhook is read from the thread each time that it is tried.
    tried_for = settings.webhooks.max_elapsed if spec.webhook else 0
    return ThreadTtl(seconds=min(max(_SECONDS, tried_for), MAX_TTL_SECONDS), is_disposable=True)
