import re
from datetime import date

from crewai import Agent, BaseLLM, Crew, Task
from crewai.flow import Flow, human_feedback, listen, or_, router, start
from pydantic import BaseModel
from world import act, needs_approval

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
