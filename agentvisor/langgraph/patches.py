"""Where AgentVisor changes how LangGraph behaves, for want of a public way to ask.

They apply in an agent process only. Each has a test that fails if LangGraph stops obeying it.
"""

import sys

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import SerializerProtocol


def set_default_serde(serde: SerializerProtocol) -> None:
    """For every saver that is given none, even one that the agent's own code makes."""
    BaseCheckpointSaver.serde = serde


def make_importable(kind: object, module: str, name: str) -> None:
    """LangGraph looks a saved class up in its module, and gives a dict in silence if it is not."""
    vars(sys.modules[module]).setdefault(name, kind)


class PartlySpent(int):
    """A recursion limit that is smaller for the root graph alone.

    Each graph adds the limit to its step number as it starts, and the root starts first. A plain
    smaller number would be handed down to the subgraphs, which have spent none of theirs.
    """

    taken = 0

    def __radd__(self, step: int) -> int:
        taken, self.taken = self.taken, 0
        return step + int(self) - taken
