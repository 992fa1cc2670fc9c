"""Keeping an edit that the graph refuses from leaving a trace."""

from typing import Any

from langchain_core.runnables import RunnableConfig

from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer


class EditSaver(AgentVisorCheckpointer):
    """Holds an edit's writes back until its checkpoint shows that the reducers took them.

    LangGraph saves them first, as the waiting task's output. A value that a reducer then refuses
    would be applied again by every later read.
    """

    def __init__(self, saver: AgentVisorCheckpointer) -> None:
        vars(self).update(vars(saver))
        self._held: list[tuple[tuple[Any, ...], dict[str, Any]]] = []
        self._saved: list[RunnableConfig] = []

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        if self._saved:
            await super().aput_writes(*args, **kwargs)
        else:
            self._held.append((args, kwargs))

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        while self._held:
            held_args, held_kwargs = self._held.pop(0)
            await super().aput_writes(*held_args, **held_kwargs)
        self._saved.append(await super().aput(*args, **kwargs))
        return self._saved[-1]
