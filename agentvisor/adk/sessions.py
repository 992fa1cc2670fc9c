"""ADK's sessions as values of a thread: for each, one for its events and one for its state."""

import asyncio
import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event
from google.adk.sessions import BaseSessionService, Session, State
from google.adk.sessions.base_session_service import GetSessionConfig, ListSessionsResponse

from agentvisor.thread_state import ThreadState

PREFIX = "adk:"
EVENTS = f"{PREFIX}events:"

Get = Callable[[str], Any]


class Names(NamedTuple):
    """Where one session's values are."""

    app: str
    user: str
    session: str

    @classmethod
    def of_events(cls, name: str) -> "Names":
        return cls(*map(unquote, name.removeprefix(EVENTS).split(":")))

    @property
    def events(self) -> str:
        return _name("events", *self)

    @property
    def own_state(self) -> str:
        return _name("state", *self)

    def home_of(self, key: str) -> str:
        """The value that holds this key of the session's state."""
        if key.startswith(State.APP_PREFIX):
            return _name("app", self.app)
        if key.startswith(State.USER_PREFIX):
            return _name("user", self.app, self.user)
        return self.own_state

    def state(self, get: Get) -> dict[str, Any]:
        homes = map(self.home_of, ("", State.APP_PREFIX, State.USER_PREFIX))
        return {key: value for home in homes for key, value in (get(home) or {}).items()}

    def changed(self, get: Get, delta: Mapping[str, Any]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in _lasting(delta).items():
            if (home := self.home_of(key)) not in values:
                values[home] = get(home) or {}
            values[home][key] = value
        return values


class AgentVisorSessionService(BaseSessionService):
    """Keeps sessions on one thread. An event is durable when `append_event` returns.

    `temp:` keys are not stored. `app:` and `user:` keys are shared by the sessions of this thread
    that have the same app, or app and user, and by no other thread.

    Args:
        state: Defaults to that of the thread that `AGENTVISOR_THREAD_ID` names.
    """

    def __init__(self, state: ThreadState | None = None) -> None:
        self._state = state or ThreadState()

    async def create_session(
        self,
        *,
        app_name: str,
        user_id: str,
        state: dict[str, Any] | None = None,
        session_id: str | None = None,
    ) -> Session:
        names = Names(app_name, user_id, session_id or str(uuid.uuid4()))

        def create(get: Get) -> dict[str, Any]:
            if get(names.events) is not None:
                raise AlreadyExistsError(f"session {names.session} already exists")
            return {names.events: [], **names.changed(get, state or {})}

        await asyncio.to_thread(self._state.update, create)
        return await asyncio.to_thread(self._load, names)

    async def get_session(
        self,
        *,
        app_name: str,
        user_id: str,
        session_id: str,
        config: GetSessionConfig | None = None,
    ) -> Session | None:
        session = await asyncio.to_thread(self._load, Names(app_name, user_id, session_id))
        if session and config:
            events = [e for e in session.events if e.timestamp >= (config.after_timestamp or 0)]
            count = len(events) if config.num_recent_events is None else config.num_recent_events
            session.events = events[max(0, len(events) - count) :]
        return session

    async def list_sessions(
        self, *, app_name: str, user_id: str | None = None
    ) -> ListSessionsResponse:
        def load_all() -> list[Session]:
            everyone = map(Names.of_events, self._state.list(EVENTS))
            wanted = (n for n in everyone if n.app == app_name and user_id in (None, n.user))
            return [s.model_copy(update={"events": []}) for s in map(self._load, wanted) if s]

        sessions = await asyncio.to_thread(load_all)
        return ListSessionsResponse(sessions=sorted(sessions, key=lambda s: s.last_update_time))

    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        names = Names(app_name, user_id, session_id)
        await asyncio.to_thread(self._state.delete, names.events, names.own_state)

    async def get_user_state(self, *, app_name: str, user_id: str) -> dict[str, Any]:
        home = Names(app_name, user_id, "").home_of(State.USER_PREFIX)
        held = await asyncio.to_thread(self._state.get, home, {})
        return {key.removeprefix(State.USER_PREFIX): value for key, value in held.items()}

    async def append_event(self, session: Session, event: Event) -> Event:
        """The base class changes only the session in memory. That follows once it is stored."""
        if event.partial:
            return event
        names = Names(session.app_name, session.user_id, session.id)
        actions = event.actions.model_copy(
            update={"state_delta": _lasting(event.actions.state_delta)}
        )
        kept = event.model_copy(update={"actions": actions})
        stored = kept.model_dump(mode="json", exclude_none=True)
        delta = stored["actions"]["state_delta"]

        def append(get: Get) -> dict[str, Any]:
            if (events := get(names.events)) is None:
                raise SessionNotFoundError(f"session {session.id} does not exist")
            if events and events[-1]["timestamp"] != session.last_update_time:
                raise StaleSessionError(f"session {session.id} has changed since it was loaded")
            return {names.events: [*events, stored], **names.changed(get, delta)}

        # On the loop, so that no other event of the invocation comes between check and update.
        self._state.update(append)
        session.last_update_time = event.timestamp
        return await super().append_event(session, event)

    def _load(self, names: Names) -> Session | None:
        events, state = self._state.read(lambda get: (get(names.events), names.state(get)))
        if events is None:
            return None
        return Session(
            id=names.session,
            app_name=names.app,
            user_id=names.user,
            state=state,
            events=[Event.model_validate(event) for event in events],
            last_update_time=events[-1]["timestamp"] if events else time.time(),
        )


def _lasting(state: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in state.items() if not key.startswith(State.TEMP_PREFIX)}


def _name(kind: str, *ids: str) -> str:
    return ":".join([PREFIX + kind, *(quote(each, safe="") for each in ids)])
