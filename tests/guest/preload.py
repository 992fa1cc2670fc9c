"""What a forked sandbox finds already loaded."""

import gc
from importlib import import_module

from agentvisor.guest.agent.warmup import warm_up

for name in (
    "pytest",  # multiprocessing runs the parent's main script again
    "agentvisor.guest.agent.process",
    "agentvisor.guest.handler",
    "agentvisor.guest.fork_server",
    "agentvisor.local.lambdas.runtime",
    "tests.guest.traps",
):
    import_module(name)
warm_up()
gc.freeze()
