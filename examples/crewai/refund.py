"""An ordinary CrewAI flow: a crew assesses a refund, and a person decides it."""

from crewai import Agent, Crew, Task
from crewai.flow import Flow, human_feedback, listen, start
from pydantic import BaseModel
from scripted import ScriptedModel

from agentvisor import idempotency_key

model = ScriptedModel(model="scripted")
clerk = Agent(role="Clerk", goal="Assess refunds", backstory="Knows the policy.", llm=model)
crew = Crew(
    agents=[clerk],
    tasks=[
        Task(name=name, description=description, expected_output="One line", agent=clerk)
        for name, description in {
            "check": "Check order {order} against the policy.",
            "advise": "Advise on a refund for order {order}.",
        }.items()
    ],
)


class Case(BaseModel):
    order: str = ""


class Refund(Flow[Case]):
    @start()
    @human_feedback("Refund it?", emit=["approved", "rejected"], llm=model)
    def assess(self) -> str:
        return crew.kickoff(inputs={"order": self.state.order}).raw

    @listen("approved")
    def pay(self) -> str:
        # Send this key to the payment provider. It stays the same if a crash repeats the method.
        return f"paid with key {idempotency_key()}"

    @listen("rejected")
    def decline(self) -> str:
        return "declined"
