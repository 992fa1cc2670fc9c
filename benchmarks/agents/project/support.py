"""A support agent as people write one. Its model and its tools are a server on loopback."""

import json
from pathlib import Path

import httpx
import langchain_anthropic  # noqa: F401 (the second provider that most projects have)
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI

brief = json.loads(Path(__file__).with_name("brief.json").read_text())
backend = httpx.Client(base_url=brief["url"])


def call_backend(**arguments):
    return backend.post("/tool", json=arguments).text


tools = [
    StructuredTool(
        name=name,
        description=name,
        args_schema={"type": "object", "properties": {}},
        func=call_backend,
    )
    for name in brief["tools"]
]
model = ChatOpenAI(model="scripted", base_url=brief["url"], api_key="unused", max_retries=0)
graph = create_agent(model, tools, system_prompt=brief["system"])
