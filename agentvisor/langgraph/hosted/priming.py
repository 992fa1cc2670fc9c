"""The first check of a type against an abstract class visits every subclass of that class.

A forked process copies each page that it visits, so its parent makes the checks of every run.
"""

from collections.abc import Mapping, Set
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from itertools import product
from types import GeneratorType, NoneType

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import Runnable
from langgraph.graph.state import CompiledStateGraph

_PLAIN = (NoneType, bool, int, float, str, list, tuple, dict, GeneratorType)
_OF_GRAPHS = (AIMessage, HumanMessage, ToolMessage, CompiledStateGraph)
_ABSTRACT = (Mapping, Set, Runnable, AbstractContextManager, AbstractAsyncContextManager)


def prime_type_checks() -> None:
    for kind, abstract in product(_PLAIN + _OF_GRAPHS, _ABSTRACT):
        issubclass(kind, abstract)
