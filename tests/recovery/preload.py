"""What a forked sandbox finds already loaded."""

import gc
from importlib import import_module

from agentvisor.guest.warmup import warm_up

for name in (
    "pytest",  # multiprocessing runs the parent's main script again
    "agentvisor.guest.agent_process",
    "agentvisor.guest.handler",
    "agentvisor.guest.nursery",
    "agentvisor.local.lambdas.runtime",
    "tests.recovery.traps",
):
    import_module(name)
warm_up()
gc.freeze()
