"""Each public function of these modules is a scenario, and is given a `Recorder`."""

import inspect

from tests.peer.scenarios import assistants, crons, guarded, nodes, runs, store, streams, threads


def _of(*modules):
    return {
        name: function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }


BY_PROJECT = {
    "open": _of(threads, runs, streams, nodes, assistants, crons, store),
    "guarded": _of(guarded),
}
