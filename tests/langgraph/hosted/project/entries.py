"""Each form that a factory takes in the wild, and plain functions that resemble them."""

import json
import re
from contextlib import asynccontextmanager, contextmanager
from functools import lru_cache, partial
from typing import Any, TypedDict

from langgraph.graph import StateGraph
from langgraph_sdk.runtime import ServerRuntime


class State(TypedDict, total=False):
    made_with: Any


def building(value):
    builder = StateGraph(State).add_node("tell", lambda state: {"made_with": value})
    return builder.set_entry_point("tell")


READY = building("ready").compile()
BY_NAME = {"ready": READY}


def by_runtime(server: ServerRuntime):
    if not server.execution_runtime:
        return READY
    return building(server.execution_runtime.context["flavour"])


def by_cfg(cfg):
    graph = building(cfg["configurable"].get("flavour"))
    graph = graph.compile()
    return graph.with_config(tags=["made"])


def by_both(config, runtime):
    return by_cfg(config) if runtime.execution_runtime else READY


async def by_both_reversed(server: "ServerRuntime", settings):
    return by_both(settings, server)


def by_two_unnamed(first, second, /):
    return by_both(first, second)


def by_keyword(*, config):
    return by_cfg(config)


def by_helper(anything):
    return by_cfg(anything)


def _flavoured(prefix, settings, suffix=""):
    return building(prefix + settings["configurable"].get("flavour", "")[2:-1] + suffix)


class Maker:
    def __call__(self, settings):
        return by_cfg(settings)

    def make(self, settings):
        return by_cfg(settings)


@asynccontextmanager
async def by_async_context(settings):
    yield by_cfg(settings)


@contextmanager
def by_context(settings):
    yield by_cfg(settings)


@lru_cache
def cached():
    return building("mint")


@lru_cache
def cached_by_config(config):
    return by_cfg(config)


def with_default(flavour="mint"):
    return building(flavour)


def from_table(settings):
    return BY_NAME[settings["configurable"].get("model", "ready")]


def importing_late(settings):
    from langgraph.prebuilt import create_react_agent

    return create_react_agent(settings["configurable"]["model"], [])


by_partial = partial(_flavoured, "mi", suffix="t")
by_lambda = lambda settings: by_cfg(settings)  # noqa: E731
by_instance = Maker()
by_method = Maker().make


def plain(cfg):
    return {"got": cfg}


def plain_calling_a_graph(order):
    def build():
        return building(order).compile()

    return build().invoke({}, {"configurable": {"thread_id": "1"}})


def plain_with_options(order, retries=3):
    return json.dumps(order)


def plain_with_a_pattern(text):
    return re.compile(text)


def plain_and_recursive(count):
    return plain_and_recursive(count - 1) if count else READY.name


def inscrutable(settings):
    return next(iter(BY_NAME.values()))
