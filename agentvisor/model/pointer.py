"""The pointer: the small root from which a thread's log is read."""

from agentvisor.model.base import Frozen


class Layout(Frozen):
    """Which packs hold the folded part of a log.

    `name` is the stored object that lists them. `version` also changes when collection is about
    to sweep, so that a fold which started before then is refused.
    """

    version: int = 0
    name: str | None = None
    first_segment: int = 1


class Pointer(Frozen):
    """Where a log stood at some moment. A stale pointer costs reads and loses nothing."""

    generation: str
    gc_grace: float
    layout: Layout = Layout()
    position: int = 0
    head: str | None = None
    unfinished: bool = False
    """The agent has steps left to run from the head."""

    def accept(self, proposal: "Proposal") -> "Pointer":
        """Position only moves forward, and layout changes only by compare-and-swap."""
        offered, accepted = proposal.pointer, self
        if offered.generation != self.generation:
            return self
        if offered.position > self.position:
            accepted = self.evolve(
                position=offered.position, head=offered.head, unfinished=offered.unfinished
            )
        if proposal.replaces == self.layout:
            accepted = accepted.evolve(layout=offered.layout)
        return accepted


class Proposal(Frozen):
    """A writer's newer pointer. Its layout counts only if `replaces` is still the published one."""

    pointer: Pointer
    replaces: Layout | None = None

    def then(self, later: "Proposal") -> "Proposal":
        """One proposal with the effect of this one followed by `later`."""
        if later.pointer.position < self.pointer.position:
            later = later.evolve(pointer=self.pointer.evolve(layout=later.pointer.layout))
        if self.replaces is None:
            return later
        if later.replaces is None:
            return Proposal(
                pointer=later.pointer.evolve(layout=self.pointer.layout),
                replaces=self.replaces,
            )
        if later.replaces == self.pointer.layout:
            return Proposal(pointer=later.pointer, replaces=self.replaces)
        return later
