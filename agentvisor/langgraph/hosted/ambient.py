"""The config that code finds without being passed one: its thread, or its store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import set_config_context, var_child_runnable_config

T = TypeVar("T")


def call_on_thread(thread_id: str, function: Callable[[], T]) -> T:
    # No run id goes with it: a second `invoke` that saw its own id would drop its input.
    with set_config_context({"configurable": {"thread_id": thread_id}}) as context:
        return context.run(function)


@contextmanager
def configured(config: RunnableConfig) -> Iterator[None]:
    """For `get_config()` and `get_store()` in a factory. A model that it calls is not the run."""
    token = var_child_runnable_config.set({"configurable": config["configurable"]})
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)
