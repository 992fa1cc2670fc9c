"""Importing the user's code, which only the agent process may do."""

import importlib
import importlib.util
import os
import sys
from contextlib import suppress
from functools import reduce
from pathlib import Path
from types import ModuleType

from agentvisor.guest.agent import frameworks
from agentvisor.guest.agent.function import FunctionAgent
from agentvisor.hosting.host import Agent
from agentvisor.langgraph.hosted.agent import GraphAgent
from agentvisor.langgraph.hosted.source import is_graph_source
from agentvisor.model.errors import InvalidError, how_to_install
from agentvisor.project.config import Declaration, Project


class AgentImportError(InvalidError):
    pass


def load_agent(project: Project, name: str) -> Agent:
    declared = project.agent(name)
    os.chdir(project.folder)
    sys.path[:0] = map(str, project.import_paths)
    importlib.invalidate_caches()
    try:
        module = (
            _import_file(project, declared)
            if declared.is_file
            else importlib.import_module(declared.location)
        )
        source = reduce(getattr, declared.attribute.split("."), module)
    except (Exception, SystemExit) as error:
        extra = frameworks.missing_extra(error)
        raise AgentImportError(
            f"agent {name!r} failed to import from {declared.location}:{declared.attribute}: "
            f"{type(error).__name__}: {error}" + (f". {how_to_install(extra)}" if extra else "")
        ) from error
    if is_graph_source(source):
        return GraphAgent(name, source)
    if agent := frameworks.adapted(name, source):
        return agent
    if callable(source):
        return FunctionAgent(name, source)
    raise AgentImportError(
        f"agent {name!r} is a {type(source).__name__}, not a graph, a function, or an agent of "
        "Strands, Google ADK or CrewAI"
    )


def _import_file(project: Project, declared: Declaration) -> ModuleType:
    """Under its usual name if it has one, since stored values name their classes' modules."""
    file = (project.folder / declared.location).resolve()
    if not file.is_file():
        raise FileNotFoundError(f"there is no file {file}")
    package_root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    sys.path.append(str(package_root))
    roots = (
        (package_root, *project.import_paths)
        if package_root != file.parent
        else (*project.import_paths, package_root)
    )
    for root in roots:
        with suppress(ValueError, ModuleNotFoundError):
            name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
            spec = importlib.util.find_spec(name)
            if spec and spec.origin and Path(spec.origin).resolve() == file:
                break
    else:  # its name belongs to another module, as `email.py` would
        name = f"agentvisor_agent_{file.stem.replace('.', '_')}"
        spec = importlib.util.spec_from_file_location(name, file)
        if spec is None or spec.loader is None:
            raise ImportError(f"{file} is not a Python file")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return importlib.import_module(name)
