"""Importing the user's code, which only the fork server and its agent processes may do."""

import os
from importlib import import_module

from agentvisor.guest.agent import frameworks, own_api
from agentvisor.guest.agent.function import FunctionAgent
from agentvisor.hosting.host import Agent
from agentvisor.langgraph import patches
from agentvisor.langgraph.hosted import allowlist
from agentvisor.langgraph.hosted.agent import GraphAgent
from agentvisor.langgraph.hosted.factories import is_factory, is_graph
from agentvisor.model.access.users import User
from agentvisor.model.errors import InvalidError, how_to_install
from agentvisor.model.settings import Settings
from agentvisor.project import config as projects
from agentvisor.project import version
from agentvisor.project.config import Project
from agentvisor.project.importing import load_object
from agentvisor.storage.blobs import BlobStore
from agentvisor.store import store as stores


class AgentImportError(InvalidError):
    pass


class Loader:
    """Made once, in the fork server, before any of the user's code is imported."""

    def __init__(self, settings: Settings, project: Project, store: BlobStore) -> None:
        self.settings = settings
        self.project = projects.current = project
        self.store = store
        self._has_allowlist = False
        self._loaded: dict[str, Agent] = {}
        stores.current = stores.Store(store)
        self.version = version.current = version.Version(project)
        own_api.install()
        patches.prepare_to_observe()
        frameworks.prepare_environment()

    def load_to_run(self, name: str) -> Agent:
        """One that the fork server has loaded is new to each process that it forks."""
        if name not in self._loaded:
            for module in self.settings.project.preload:
                import_module(module)
            self._loaded[name] = self.load(name)
        os.chdir(self.project.folder)
        return self._loaded[name]

    def load(self, name: str, reader: User | None = None) -> Agent:
        if not self._has_allowlist:
            allowlist.install(self.settings.serde, self.project)
            self._has_allowlist = True
        return load_agent(self.project, name, reader)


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
    agent = frameworks.adapted(name, source)
    if agent is None and (is_graph(source) or is_factory(source)):
        return GraphAgent(name, source, reader)
    if name in project.section("migrations"):
        raise AgentImportError(f'"migrations" are for graphs, and agent {name!r} is not one')
    if agent:
        return agent
    if callable(source):
        return FunctionAgent(name, source)
    raise AgentImportError(
        f"agent {name!r} is a {type(source).__name__}, not a graph, a function, or an agent of "
        "Pydantic AI, the OpenAI Agents SDK, Strands, Google ADK or CrewAI"
    )
