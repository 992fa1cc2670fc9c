"""Hosting an agent on saves. An adapter says how to carry a turn on, and what to show of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

from agentvisor.hosting.host import Attempt, Host, Outcome
from agentvisor.model.approvals.terms import Rules
from agentvisor.model.attempts import Kind
from agentvisor.model.errors import InvalidError
from agentvisor.model.runs import RunSpec, StatusView
from agentvisor.saves import turn as turns
from agentvisor.saves.entries import Saved
from agentvisor.saves.inspection import Queries, interrupts
from agentvisor.saves.patches import extend_to_threads
from agentvisor.saves.running import Stop
from agentvisor.saves.turn import Turn


class SavingAgent(ABC):
    shared_prefix: ClassVar[str | None] = None
    is_editable: ClassVar[bool] = False
    """Its values are shown as they are saved, so a state edit can set them."""
    calls_ask: ClassVar[bool] = False
    """It gets each answer from `Turn.ask`, as its framework has no questions of its own."""

    def __init__(self, name: str, source: Any) -> None:
        self.name = name
        self.source = source

    @abstractmethod
    def perform(self, turn: Turn) -> Mapping[str, Any]:
        """Carry the turn on until it finishes or asks, and return what is still to be saved."""

    @abstractmethod
    def show(self, saved: Saved) -> dict[str, Any]:
        """The `values` of the wire protocol."""

    def run(self, host: Host, attempt: Attempt) -> Outcome:
        queries = self._queries(host)

        def tell_of_save() -> None:
            if "values" in attempt.events.modes:
                attempt.events.emit_state("values", queries.status_view().values)

        turn = turns.current = Turn(host, attempt, tell_of_save, self.shared_prefix)
        self._refuse_graph_fields(attempt.spec)
        self.take_up(turn)
        if not (turn.is_over or turn.refusal or _only_waits(turn)):
            try:
                values = self._perform_until_stopped(turn)
            except Exception as error:
                if host.own_cursor.failure or not host.unused_answers():
                    raise
                return Outcome(Kind.AGENT_ERROR, queries.status_view(), error)
            if turn.is_handed_off:
                return Outcome(Kind.HANDOFF)
            if outcome := self.without_saves(turn, values):
                return outcome
            turn.end(values)
        status_view = queries.status_view()
        _tell_of_questions(turn, status_view)
        if turn.refusal:
            return Outcome(Kind.AGENT_ERROR, status_view, turn.refusal)
        kind = Kind.PAUSED if status_view.waiting else Kind.FINISHED
        state = queries.state()
        if state["values"] == status_view.values:
            state["values"] = status_view.values
        return Outcome(kind, status_view, state=state)

    def query(self, host: Host, name: str, arguments: dict[str, Any]) -> Any:
        queries = self._queries(host)
        by_name: dict[str, Callable[..., Any]] = {
            "standing": queries.status_view,
            "state": queries.state,
            "history": queries.history,
            "edit": partial(queries.edit, takes_values=self.is_editable),
        }
        return by_name[name](**arguments)

    def take_up(self, turn: Turn) -> None:
        turn.take_up()

    def without_saves(self, turn: Turn, values: Mapping[str, Any]) -> Outcome | None:
        """The outcome of a turn that is to leave no checkpoint."""
        return None

    def _perform_until_stopped(self, turn: Turn) -> Mapping[str, Any]:
        extend_to_threads()
        if not self.calls_ask:
            _take_frameworks_answers(turn)
        values: Mapping[str, Any] = {}
        try:
            values = self.perform(turn)
        except* Stop:
            pass
        if turn.running.is_stopping:
            turn.running.close()
        if turn.is_handed_off and turn.running.failure:  # or it would run again, unasked
            raise turn.running.failure
        return values

    def _queries(self, host: Host) -> Queries:
        return Queries(host, self.name, self.show)

    def _refuse_graph_fields(self, spec: RunSpec) -> None:
        given = {
            "command.update": spec.update,
            "command.goto": spec.goto,
            "interrupt_before": spec.interrupt_before,
            "interrupt_after": spec.interrupt_after,
        }
        if fields := [field for field, value in given.items() if value]:
            raise InvalidError(f"{fields[0]} is for graphs, and agent {self.name!r} is not one")


def prompt_of(given: Any) -> Any:
    """What a chat agent is told: the input itself, its `prompt`, or its one message."""
    match given:
        case {"prompt": prompt} | {"messages": [{"content": prompt}]} if prompt:
            return prompt
        case str() | list() if given:
            return given
    raise InvalidError(
        'the input must be a prompt: text, a list of content blocks, {"prompt": ...} or '
        '{"messages": [one message]}'
    )


def _take_frameworks_answers(turn: Turn) -> None:
    """All at once. A framework has no way to hear that time ran out, so that fails the run."""
    names = [name for name in turn.offered if name not in turn.record.schemas]
    for name in names:
        Rules().result_of(turn.offered[name])
    turn.take_answers(names)


def _only_waits(turn: Turn) -> bool:
    """Questions are open, and no answer has come since the agent stopped for them."""
    return bool(turn.record.questions) and not (turn.record.has_news or turn.offered)


def _tell_of_questions(turn: Turn, status_view: StatusView) -> None:
    events, asked = turn.attempt.events, {"__interrupt__": interrupts(status_view.questions)}
    if status_view.questions:
        events.emit("updates", asked)
        events.emit_state("values", status_view.values | asked)
