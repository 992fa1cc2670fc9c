"""Importing the user's code, which only the agent process may do."""

import os

from agentvisor.guest.agent import frameworks
from agentvisor.guest.agent.function import FunctionAgent
from agentvisor.hosting.host import Agent
from agentvisor.langgraph.hosted.agent import GraphAgent
from agentvisor.langgraph.hosted.factories import is_factory, is_graph
from agentvisor.model.errors import InvalidError, how_to_install
from agentvisor.model.users import User
from agentvisor.project.config import Project
from agentvisor.project.importing import load_object


class AgentImportError(InvalidError):
    pass


def load_agent(project: Project, name: str, reader: User | None = None) -> Agent:
    declared = project.agent(name)
    os.chdir(project.folder)
    try:
        source = load_object(project, declared.reference)
    except (Exception, SystemExit) as error:
        extra = frameworks.missing_extra(error)
        raise AgentImportError(
            f"agent {name!r} failed to import from {declared.reference}: "
            f"{type(error).__name__}: {error}" + (f". {how_to_install(extra)}" if extra else "")
        ) from error
    if agent := frameworks.adapted(name, source):
        return agent
    if is_graph(source) or is_factory(source):
        return GraphAgent(name, source, reader)
    if callable(source):
        return FunctionAgent(name, source)
    raise AgentImportError(
        f"agent {name!r} is a {type(source).__name__}, not a graph, a function, or an agent of "
        "Strands, Google ADK or CrewAI"
    )
