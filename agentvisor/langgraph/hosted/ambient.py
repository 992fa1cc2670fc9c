"""Letting `graph.invoke(input)` find its thread with no config."""

from collections.abc import Callable
from typing import TypeVar

from langchain_core.runnables.config import set_config_context

T = TypeVar("T")


def call_on_thread(thread_id: str, function: Callable[[], T]) -> T:
    # No run id goes with it: a second `invoke` that saw its own id would drop its input.
    with set_config_context({"configurable": {"thread_id": thread_id}}) as context:
        return context.run(function)
