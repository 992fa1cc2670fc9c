"""What every adapter needs to tell that the code has changed under a paused thread."""

import hashlib
import json
from typing import Any

from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import InvalidError


class AnswerNotUsedError(InvalidError):
    """The agent did not ask the question that was answered."""

    @classmethod
    def asks_otherwise(cls, asker: str) -> "AnswerNotUsedError":
        return cls(
            f"the answer was not used: {asker} no longer asks the question that was answered. "
            "A new question is open"
        )

    @classmethod
    def does_not_ask(cls, asker: str) -> "AnswerNotUsedError":
        return cls(
            f"the answer was not used: {asker} now ends without asking the question, so its "
            "result was not saved. Resume the thread to go on with no answer, or deploy the code "
            "that asked and answer again"
        )


class StateMisfitError(InvalidError):
    """This code cannot carry the saved state on. Nothing was run."""

    def __init__(self, problems: list[str]) -> None:
        self.problems = problems
        super().__init__(
            f"this code cannot carry the thread on: {'; '.join(problems)}. The thread is as it "
            'was. Deploy the code that saved it, or declare the change under "migrations" in '
            "langgraph.json"
        )


def question_digest(value: Any, schema: Any, policy: str | None = None) -> str:
    """Of all that a person is shown, and of the policy's signature if there is one."""
    shown = json.dumps(jsonable([value, schema, *filter(None, [policy])]), sort_keys=True)
    return hashlib.sha256(shown.encode()).hexdigest()[:16]
