"""Reading the values of a run's result, when they were large enough to go into the log."""

import json
from typing import Any

from agentvisor.model.errors import NotFoundError
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.retain import RESULTS
from agentvisor.storage.log.view import View


def read_values(log: Log, values_id: str) -> Any:
    def read(view: View) -> Any:
        entry = view.stored((RESULTS, values_id))
        if entry is None:
            raise NotFoundError("the run's result has been pruned")
        return json.loads(view.read([entry.values["values"]])[0].data)

    return log.read(read)
