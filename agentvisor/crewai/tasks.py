"""Making each task a step, whichever crew runs it. The process is this attempt's alone."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from crewai import Agent, Task

from agentvisor.crewai.feedback import DECISION, feedback_in
from agentvisor.crewai.packing import pack, unpack
from agentvisor.model.jsonable import jsonable
from agentvisor.saves.turn import Packing, Stop, Turn

_TASK = "task:"
_PACKING = Packing(pack, unpack)
# A task's messages repeat its context, and nothing after the task reads them.
_OUTPUT = Packing(lambda output: pack(output.model_copy(update={"messages": []})), unpack)


def install(turn: Turn) -> None:
    """CrewAI's hooks can watch a task but not skip it, so its methods are wrapped."""
    run, run_async, run_apart = Task._execute_core, Task._aexecute_core, Task._execute_task_async

    def execute(task: Any, *args: Any) -> Any:
        task.output = turn.once(_label(task), lambda: run(task, *args), _OUTPUT)
        return task.output

    async def execute_async(task: Any, *args: Any) -> Any:
        if task.human_input:
            return await asyncio.to_thread(execute, task, *args)
        task.output = await turn.once_async(_label(task), lambda: run_async(task, *args), _OUTPUT)
        return task.output

    def execute_apart(task: Any, agent: Any, context: Any, tools: Any, done: Future[Any]) -> None:
        try:
            run_apart(task, agent, context, tools, done)
        except Stop as stop:  # or the crew would wait for ever
            done.set_exception(stop)

    Task._execute_core, Task._aexecute_core = execute, execute_async
    Task._execute_task_async = execute_apart
    _install_review(turn)


def finished(steps: Mapping[str, Any]) -> dict[str, str]:
    """Each finished task's text, by the name of its step."""
    return {
        name.replace(_TASK, ""): output["fields"]["raw"]
        for name, output in steps.items()
        if name.rpartition("/")[2].startswith(_TASK)
    }


def _install_review(turn: Turn) -> None:
    """With `human_input`, each draft is saved, so that the one approved is the one that goes on."""
    work = Agent.execute_task

    def execute_task(agent: Any, task: Any, context: str | None = None, tools: Any = None) -> Any:
        if not task.human_input:
            return work(agent, task, context, tools)
        task.human_input = False
        try:
            while True:
                draft = turn.once("draft", partial(work, agent, task, context, tools), _PACKING)
                question = {"task": _label(task).removeprefix(_TASK), "output": jsonable(draft)}
                if not (feedback := feedback_in(turn.ask("", question, DECISION), "").strip()):
                    return draft
                context = f"{context or ''}\n\nYour draft:\n{draft}\n\nFeedback on it:\n{feedback}"
        finally:
            task.human_input = True

    Agent.execute_task = execute_task


def _label(task: Any) -> str:
    """Not a count of calls: async tasks start in any order."""
    return _TASK + str(task.name or task.key[:8]).replace("/", " ")
