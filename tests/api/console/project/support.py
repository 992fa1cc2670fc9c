"""LangChain's own agent and human-in-the-loop middleware, on a scripted model."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

EMAIL = {"to": "dana@example.com", "subject": "Your replacement ships today"}


def send_email(to: str, subject: str) -> str:
    """Write to a customer."""
    return f"Sent “{subject}” to {to}"


def issue_credit(amount: int) -> str:
    """Credit a customer's account."""
    return f"Credited {amount}"


class Scripted(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        reply = AIMessage("That is all done.")
        if messages[-1].type == "human":
            calls = [{"name": "send_email", "args": EMAIL, "id": "email"}]
            if "credit" in messages[-1].content:
                calls.append({"name": "issue_credit", "args": {"amount": 20}, "id": "credit"})
            reply = AIMessage("I will let the customer know.", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def agent(mode):
    gated = {"send_email": True, "issue_credit": {"allowed_decisions": ["approve", "reject"]}}
    review = HumanInTheLoopMiddleware(gated, interrupt_mode=mode)
    return create_agent(Scripted(), [send_email, issue_credit], middleware=[review])


batched, per_call = agent("batched"), agent("per_call")
