"""Every method of CrewAI's that is replaced, and every private name of its that is used.

CrewAI's hooks can watch a task or a flow's method but not skip it, and a replay must skip it. The
classes themselves are changed, which is safe since a process serves one attempt.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from crewai import Agent, Crew, Task

from agentvisor.saves.running import Stop

Work = Callable[..., Any]
AroundTask = Callable[[Any, str | None, Work], Any]
"""Takes the task, its context and the work that it may skip. Returns the output."""


def wrap_tasks(around: AroundTask, around_async: AroundTask) -> None:
    run, run_async, run_apart = Task._execute_core, Task._aexecute_core, Task._execute_task_async

    def execute(task: Any, agent: Any, context: str | None, tools: Any) -> Any:
        task.output = around(task, context, partial(run, task, agent, context, tools))
        return task.output

    async def execute_async(task: Any, agent: Any, context: str | None, tools: Any) -> Any:
        if task.human_input:  # reviews are wrapped on the sync path alone
            return await asyncio.to_thread(execute, task, agent, context, tools)
        work = partial(run_async, task, agent, context, tools)
        task.output = await around_async(task, context, work)
        return task.output

    def execute_apart(task: Any, agent: Any, context: Any, tools: Any, done: Future[Any]) -> None:
        try:
            run_apart(task, agent, context, tools, done)
        except Stop as stop:  # CrewAI passes on only an `Exception`, so the crew would wait forever
            done.set_exception(stop)

    Task._execute_core, Task._aexecute_core = execute, execute_async
    Task._execute_task_async = execute_apart


def wrap_reviews(review: AroundTask) -> None:
    """Take over `human_input`, which would read the terminal. Here the work takes a context."""
    work = Agent.execute_task

    def execute_task(agent: Any, task: Any, context: str | None = None, tools: Any = None) -> Any:
        if not task.human_input:
            return work(agent, task, context, tools)
        task.human_input = False
        try:
            return review(task, context, lambda context: work(agent, task, context, tools))
        finally:
            task.human_input = True

    Agent.execute_task = execute_task


def wrap_crew_kickoffs(during: Callable[[Crew, Any], AbstractContextManager[None]]) -> None:
    start, start_async = Crew.kickoff, Crew.akickoff

    def kickoff(crew: Crew, inputs: Any = None, *args: Any, **kwargs: Any) -> Any:
        with during(crew, inputs):
            return start(crew, inputs, *args, **kwargs)

    async def akickoff(crew: Crew, inputs: Any = None, *args: Any, **kwargs: Any) -> Any:
        with during(crew, inputs):
            return await start_async(crew, inputs, *args, **kwargs)

    Crew.kickoff, Crew.akickoff = kickoff, akickoff


def wrap_flow_kickoff(flow: Any, around: Callable[[Awaitable[Any]], Awaitable[Any]]) -> None:
    start = type(flow).kickoff_async

    async def kickoff_async(*args: Any, **kwargs: Any) -> Any:
        return await around(start(*args, **kwargs))

    type(flow).kickoff_async = kickoff_async


def wrap_flow_methods(flow: Any, wrap: Callable[[str, Work], Work]) -> None:
    flow._methods.update({name: wrap(name, method) for name, method in flow._methods.items()})


def wrap_route_choice(flow: Any, around: Callable[[str, Sequence[str], Work], Any]) -> None:
    """`around` takes a person's feedback, the routes, and the model call that picks one."""
    choose = type(flow)._collapse_to_outcome

    def collapse(flow: Any, feedback: str, outcomes: Sequence[str], llm: Any) -> Any:
        return around(feedback, outcomes, partial(choose, flow, feedback, outcomes, llm))

    type(flow)._collapse_to_outcome = collapse
