"""A chat whose model repeats the question, and which imports no more than LangGraph does."""

from itertools import cycle

from langchain_core.language_models import GenericFakeChatModel
from langgraph.graph import START, MessagesState, StateGraph


def answer(state):
    model = GenericFakeChatModel(messages=cycle([state["messages"][-1].content]))
    return {"messages": [model.invoke(state["messages"])]}


def chat(node):
    return StateGraph(MessagesState).add_node("model", node).add_edge(START, "model").compile()


graph = chat(answer)
