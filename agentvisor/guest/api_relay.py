"""Calling the API for an agent process, which so needs no credential and cannot pick its user."""

import threading
from functools import cached_property

from agentvisor.guest.messages import ApiAnswer, ApiCall
from agentvisor.guest.processes import Child
from agentvisor.model.access.users import User
from agentvisor.storage.run_documents import require_request
from agentvisor.threads.thread import Thread


class ApiRelay:
    def __init__(self, child: Child, thread: Thread, run_id: str) -> None:
        self._child = child
        self._thread = thread
        self._run_id = run_id

    def start(self, call: ApiCall) -> None:
        """Returns at once: a call may wait for a run, and the agent must be watched meanwhile."""
        threading.Thread(
            target=self._relay, args=[call], name="agentvisor-api", daemon=True
        ).start()

    def _relay(self, call: ApiCall) -> None:
        functions = self._thread.services.functions
        try:
            reply = functions.call_api(
                self._user, call.method, call.target, call.headers, call.body
            )
            answer = ApiAnswer(call.number, reply.status, reply.headers, reply.body)
        except Exception as error:  # whatever it is, the agent is waiting
            answer = ApiAnswer(call.number, problem=str(error) or type(error).__name__)
        self._child.send(answer)

    @cached_property
    def _user(self) -> User | None:
        return require_request(self._thread.store, self._run_id).user
