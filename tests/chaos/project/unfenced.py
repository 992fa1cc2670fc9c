"""The same agent with fencing off: its commits overwrite, where they should lose a race."""

from unittest.mock import patch

from clerk import graph  # noqa: F401

from agentvisor.storage.log.log import Log
from agentvisor.storage.log.segment import segment_key


def overwrite(log, number, data):
    log.store.put(segment_key(number), data)


patch.object(Log, "_put", overwrite).start()
