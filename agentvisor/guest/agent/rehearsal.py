"""Trying a project's code against saved threads, with no node run and nothing written."""

import logging
import os
from functools import cache

from agentvisor.hosting import host as hosts
from agentvisor.hosting.host import Agent, Host
from agentvisor.hosting.session import Session
from agentvisor.model.errors import AgentVisorError, ConfigError, UnavailableError
from agentvisor.model.runs import RunSpec
from agentvisor.model.settings import Settings
from agentvisor.project.config import Project
from agentvisor.project.migrations import declared_changes
from agentvisor.storage.blobs import BlobStore

logger = logging.getLogger(__name__)


class Rehearsal:
    """It makes this process an agent process, so there can be only one, on one Python thread."""

    def __init__(self, settings: Settings, project: Project, store: BlobStore) -> None:
        os.environ.update(project.environment)  # before the frameworks, which read it as they load
        if settings.serde.strict:
            os.environ["LANGGRAPH_STRICT_MSGPACK"] = "true"
        from agentvisor.guest.agent.loading import Loader

        self._loader = Loader(settings, project, store)
        self._agent = cache(self._load)
        self._project = project

    def check_migrations(self) -> None:
        """A wrong one fails every run of its agent, so it is found with no paused thread too."""
        from agentvisor.langgraph.hosted.agent import GraphAgent

        for name, changes in declared_changes(self._project).items():
            try:
                if isinstance(agent := self._agent(name), GraphAgent):
                    agent.check_changes(self._project, changes)
            except ConfigError:
                raise
            except Exception as error:  # a factory may need the settings of a run
                logger.warning("only threads can try the migrations of %r: %r", name, error)

    def problems(self, session: Session, spec: RunSpec) -> list[str]:
        """Why this code would refuse to carry the thread on. `spec` is that of its last run."""
        from agentvisor.langgraph.hosted.agent import GraphAgent

        host = hosts.current = Host(session, None)
        try:
            agent = self._agent(spec.agent)
            if isinstance(agent, str):
                return [agent]
            if isinstance(agent, GraphAgent):
                return agent.misfits(host, spec)
            agent.query(host, "standing", {})
            return []
        except (UnavailableError, ConfigError):  # neither is this thread's
            raise
        except AgentVisorError as error:
            return [str(error)]
        except Exception as error:
            return [f"agent {spec.agent!r} raised {type(error).__name__}: {error}"]
        finally:
            hosts.current = None

    def _load(self, name: str) -> Agent | str:
        """The agent, or why there is none."""
        try:
            return self._loader.load(name)
        except AgentVisorError as error:
            return str(error)
