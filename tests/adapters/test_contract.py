"""The contract for graphs and functions. `frameworks/` holds it for the other kinds."""

from tests.adapters.contract import Contract


class TestContract(Contract):
    agents = ("langgraph", "python", "python_async")
