import asyncio
import re
from datetime import date
from typing import Any

from crewai import Agent, BaseLLM, Crew, Task
from crewai.flow import Flow, human_feedback, listen, or_, router, start
from pydantic import BaseModel, create_model
from world import act, needs_approval, outlast_a_stop

from agentvisor.hosting import host as hosts

ORDER = re.compile(r"(research|draft|pay) ([0-9a-f]{12}:\w*)")


class Scripted(BaseLLM):
    """Does the step that its task names, and repeats the feedback or the context that it got."""

    def call(self, messages, *args, **kwargs):
        text = messages[-1]["content"]
        heard = re.findall(r"Feedback on it:\n(.*)", text) or re.findall(r"draft of .*", text)
        return "Final Answer: " + ", ".join([act(*ORDER.search(text).groups()), *heard[-1:]])


def crew_of(*steps, **options):
    llm = Scripted(model="scripted")
    clerk = Agent(role="clerk", goal="serve", backstory="none", llm=llm, max_retry_limit=0)
    tasks = [
        Task(name=step, description=step + " {prompt}", expected_output="a line", agent=clerk)
        for step in steps
    ]
    return Crew(agents=[clerk], tasks=tasks, **options)


def review_refunds(inputs):
    crew.tasks[1].human_input = needs_approval(inputs["prompt"])
    crew.tasks[1].async_execution = inputs.get("apart", False)
    return inputs


crew = crew_of("research", "draft", "pay", before_kickoff_callbacks=[review_refunds])


class Papers(BaseModel):
    prompt: str = ""
    done: list[str] = []


class Draft(BaseModel):
    text: str
    day: date


class Desk(Flow[Papers]):
    _skip_auto_memory: bool = True  # LanceDB takes seconds to import. The example's flow has it

    @start()
    def research(self):
        result = crew_of("research").kickoff(inputs={"prompt": self.state.prompt})
        self.state.done.append(result.raw)
        return result

    @listen(research)
    async def draft(self, found):
        assert found.raw.startswith("research")
        return Draft(text=act("draft", self.state.prompt), day=date(2030, 1, 2))

    @router(draft)
    def triage(self, draft):
        assert draft.day.year == 2030
        return "risky" if needs_approval(self.state.prompt) else "safe"

    @listen("risky")
    @human_feedback("pay?", emit=["approved", "rejected"], llm=Scripted(model="scripted"))
    def review(self):
        return self.state.prompt

    @listen(or_("safe", "approved"))
    def pay(self):
        self.state.done.append(act("pay", self.state.prompt))
        return "paid"

    @listen("rejected")
    def decline(self):
        return f"declined: {self.ask('why?')}"


class Copies(Flow[Papers]):
    """Runs copies of a crew, in another order on each attempt."""

    _skip_auto_memory: bool = True

    @start()
    async def fan_out(self):
        journal, found = self.state.prompt.partition(":")[0], {}
        is_restart = hosts.current.attempt.applied
        for topic in ("jam", "tea") if is_restart else ("tea", "jam"):
            copy, inputs = crew_of("research"), {"prompt": f"{journal}:{topic}"}
            started = copy.akickoff(inputs) if topic == "tea" else copy.kickoff_async(inputs)
            found[topic] = (await started).raw
        act("collect", self.state.prompt)
        return found


class Both(Flow[Papers]):
    _skip_auto_memory: bool = True

    @start()
    async def slow(self):
        act("slow", self.state.prompt)
        await asyncio.to_thread(outlast_a_stop)

    @start()
    def quick(self):
        act("quick", self.state.prompt)
        return self.ask("go?") if needs_approval(self.state.prompt) else None


Stranger = create_model("Stranger", __module__="pydantic", day=(date, ...))


class Pockets(Papers):
    declared: list[Stranger] = []
    anything: Any = None


class Keeps(Flow[Pockets]):
    """Holds a model that is not allowed, in the field that its topic names."""

    _skip_auto_memory: bool = True

    @start()
    def keep(self):
        setattr(self.state, self.state.prompt.partition(":")[2], [Stranger(day=date(2030, 1, 2))])

    @listen(keep)
    def use(self):
        act("use", self.state.prompt)
        return self.state.declared[0].day.year


class Reviewed(Flow[Papers]):
    """Gives its state, which holds an id that CrewAI makes up, to a crew that asks."""

    _skip_auto_memory: bool = True

    @start()
    def write(self):
        writers = crew_of("draft")
        writers.tasks[0].human_input = True
        return writers.kickoff(inputs=self.state.model_dump()).raw
