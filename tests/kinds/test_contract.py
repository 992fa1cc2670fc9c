"""The kinds that need no other framework. `tests/frameworks` holds the rest to the same."""

from tests.kinds.contract import Contract


class TestContract(Contract):
    agents = ("langgraph", "python", "python_async")
