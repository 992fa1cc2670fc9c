"""Telling a graph factory from a plain function, and what to pass to one.

Calling an entry to find out would give a plain function the wrong input, and repeat its effects.
So it is judged by its signature, and failing that by what its `return` statements name.
"""

import ast
import inspect
import re
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from inspect import Parameter
from typing import Any, Literal

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

Role = Literal["config", "runtime"]

_GRAPH_TYPE = re.compile(r"StateGraph|Pregel|CompiledGraph")
_AGENT_MAKER = re.compile(r"create_(\w+_)?agent")
_CHAINED_METHOD = re.compile(r"with_config|(add|set)_\w+")
_MAX_CALL_DEPTH = 4


def is_graph(value: object) -> bool:
    return isinstance(value, Pregel | StateGraph)


def is_factory(source: Any) -> bool:
    try:
        parameters = _parameters(source)
    except (TypeError, ValueError):  # not callable, or a built-in with no signature
        return False
    return (
        all(map(_declared_role, parameters))
        or sum(map(_is_required, parameters)) == 2  # a plain function is given one argument
        or _returns_graph(source, 0)
    )


def call(factory: Callable[..., Any], config: object, runtime: object) -> Any:
    """A parameter that declares no role gets the one that is left, the config first."""
    values: dict[Role, object] = {"config": config, "runtime": runtime}
    parameters = _parameters(factory)
    left = [role for role in values if role not in map(_declared_role, parameters)]
    args, kwargs = [], {}
    for parameter in parameters:
        role = _declared_role(parameter)
        if not role and left and (_is_required(parameter) or parameter.name in ("cfg", "conf")):
            role = left.pop(0)
        if role and parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL):
            args.append(values[role])
        elif role:
            kwargs[parameter.name] = values[role]
    if (args or kwargs) and hasattr(factory, "cache_info"):
        factory = getattr(factory, "__wrapped__", factory)  # a config cannot be hashed
    return factory(*args, **kwargs)


def _parameters(source: Any) -> list[Parameter]:
    bound = source.keywords if isinstance(source, partial) else {}
    return [p for name, p in inspect.signature(source).parameters.items() if name not in bound]


def _is_required(parameter: Parameter) -> bool:
    is_variadic = parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return parameter.default is Parameter.empty and not is_variadic


def _declared_role(parameter: Parameter) -> Role | None:
    annotation = str(parameter.annotation)
    if "ServerRuntime" in annotation or parameter.name == "runtime":
        return "runtime"
    return "config" if "RunnableConfig" in annotation or parameter.name == "config" else None


def _returns_graph(source: Any, depth: int) -> bool:
    if isinstance(source, type):
        return issubclass(source, Pregel | StateGraph)
    if isinstance(source, partial):
        return _returns_graph(source.func, depth)
    if not callable(source):
        return False
    function = inspect.unwrap(source)
    if not inspect.isroutine(function):
        function = type(function).__call__
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function):
        return False
    annotation = function.__annotations__.get("return")
    if _GRAPH_TYPE.search(str(annotation)):
        return True
    if depth and (annotation or depth > _MAX_CALL_DEPTH):  # which keeps this out of libraries
        return False
    with suppress(OSError, SyntaxError, ValueError):  # the function's source is not at hand
        return _Body(function, depth).gives_graph()
    return False


class _Body:
    """A function's source, and what the names in it stand for."""

    def __init__(self, function: Any, depth: int) -> None:
        self._depth = depth
        self._outer = ChainMap(
            dict(inspect.getclosurevars(function).nonlocals), function.__globals__
        )
        self._assigned: dict[str, list[ast.expr]] = defaultdict(list)
        definition = _definition(function)
        self._results = [definition.body] if isinstance(definition, ast.Lambda) else []
        for node in _own_nodes(definition):
            match node:
                case ast.Return(ast.expr() as value) | ast.Yield(ast.expr() as value):
                    self._results.append(value)
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    self._assigned[name] += [value] if value else []

    def gives_graph(self) -> bool:
        return any(map(self._is_graph, self._results))

    def _is_graph(self, node: ast.expr) -> bool:
        match node:
            case ast.Await(value):
                return self._is_graph(value)
            case ast.IfExp(_, one, other):
                return self._is_graph(one) or self._is_graph(other)
            case ast.Name(name) if name in self._assigned:
                values, self._assigned[name] = self._assigned[name], []  # `a = a.compile()`
                return any(map(self._is_graph, values))
            case ast.Call(ast.Attribute(owner, "compile")):
                return not inspect.ismodule(self._resolve(owner))
            case ast.Call(ast.Attribute(owner, method)) if _CHAINED_METHOD.fullmatch(method):
                return self._is_graph(owner)
            case ast.Call(ast.Name(name)) if name not in self._outer:  # imported in the body
                return bool(_AGENT_MAKER.fullmatch(name) or _GRAPH_TYPE.fullmatch(name))
            case ast.Call(callee):
                return _returns_graph(self._resolve(callee), self._depth + 1)
            case ast.Subscript(table) if isinstance(found := self._resolve(table), dict):
                return any(map(is_graph, found.values()))
        return is_graph(self._resolve(node))

    def _resolve(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self._outer.get(name)
            case ast.Attribute(owner, name):
                found = inspect.getattr_static(self._resolve(owner), name, None)
                return getattr(found, "__func__", found)
        return None


def _definition(function: Any) -> ast.AST:
    lines, _ = inspect.findsource(function)
    for node in ast.walk(ast.parse("".join(lines))):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            name = getattr(node, "name", "<lambda>")
            if (first, name) == (function.__code__.co_firstlineno, function.__code__.co_name):
                return node
    raise OSError("the file has changed since it was imported")


def _own_nodes(parent: ast.AST) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            yield node
            yield from _own_nodes(node)
