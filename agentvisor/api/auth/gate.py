"""The two checks on a caller: the stack's credential, and then the project's `auth`."""

import asyncio
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from starlette.authentication import AuthCredentials
from starlette.requests import Request

from agentvisor.api.auth import authenticator
from agentvisor.api.auth.caller import Admitted, Caller
from agentvisor.api.invocation import Invocation
from agentvisor.api.routing import in_thread
from agentvisor.model.access.filters import MetadataFilter
from agentvisor.model.access.users import User
from agentvisor.model.settings import AuthSettings

if TYPE_CHECKING:
    from agentvisor.api.auth.handlers import Handlers

_SCOPE_KEY = "agentvisor.admitted"

acting_user: ContextVar[User | None] = ContextVar("acting_user", default=None)
"""The user of the custom route that is being served."""


class Gate:
    def __init__(self, settings: AuthSettings, handlers: "Handlers | None") -> None:
        self._identify = authenticator(settings, has_project_auth=handlers is not None)
        self._settings = settings
        self._handlers = handlers
        self.is_the_projects = settings.mode == "custom"
        """The stack has no credential of its own, so the project's `auth` guards every route."""

    async def admit(self, http: Request, path: dict[str, Any], *, ask_project: bool) -> Admitted:
        """Each check is made once for a request, however many layers ask."""
        scope = http.scope
        if _SCOPE_KEY not in scope:
            scope[_SCOPE_KEY] = Admitted(await in_thread(self._identify, http))
        admitted: Admitted = scope[_SCOPE_KEY]
        if ask_project and self._handlers and admitted.authorize is None:
            admitted = scope[_SCOPE_KEY] = await self._ask(self._handlers, http, path, admitted)
        return admitted

    async def _ask(
        self, handlers: "Handlers", http: Request, path: dict[str, Any], so_far: Admitted
    ) -> Admitted:
        caller, loop = so_far.caller, asyncio.get_running_loop()
        if Invocation.of(http.scope).acting_for is None:
            user, shown = await handlers.authenticate(http, path)
            caller = Caller.of(user.evolve(owner=caller.owner), self._settings)
        elif caller.user:
            user, shown = caller.user, handlers.shown(caller.user)
        else:
            return so_far  # the stack's own call, made for no user
        http.scope.update(user=shown, auth=AuthCredentials(user.permissions))

        def authorize(resource: str, action: str, value: dict[str, Any]) -> MetadataFilter:
            asking = handlers.authorize(shown, resource, action, value)
            return asyncio.run_coroutine_threadsafe(asking, loop).result()

        return Admitted(caller, authorize)
