"""The phases of a run's life. Only a thread's workflow moves a run, and only by this table."""

from enum import StrEnum


class Phase(StrEnum):
    SCHEDULED = "scheduled"
    """Waits for its start time, outside the queue."""
    QUEUED = "queued"
    RUNNING = "running"
    """An attempt is under way."""
    RETRYING = "retrying"
    """Between two attempts, after a hand-off or a failure."""
    STOPPING = "stopping"
    """Cancelled, with an attempt that has yet to settle."""
    ENDING = "ending"
    """Its outcome is being rolled back, if that was asked for, and recorded."""
    ENDED = "ended"


class Event(StrEnum):
    DUE = "due"
    """Its start time has come."""
    DISPATCH = "dispatch"
    REFUSE = "refuse"
    """Its turn has come, and what was permitted when it arrived no longer is."""
    CANCEL = "cancel"
    RETRY = "retry"
    """An attempt has ended in a way that allows another."""
    FINISH = "finish"
    """An attempt has ended in a way that allows no other."""
    RECORD = "record"


TRANSITIONS: dict[Phase, dict[Event, Phase]] = {
    Phase.SCHEDULED: {Event.DUE: Phase.QUEUED, Event.CANCEL: Phase.ENDING},
    Phase.QUEUED: {
        Event.DISPATCH: Phase.RUNNING,
        Event.REFUSE: Phase.ENDING,
        Event.CANCEL: Phase.ENDING,
    },
    Phase.RUNNING: {
        Event.RETRY: Phase.RETRYING,
        Event.FINISH: Phase.ENDING,
        Event.CANCEL: Phase.STOPPING,
    },
    Phase.RETRYING: {Event.DISPATCH: Phase.RUNNING, Event.CANCEL: Phase.ENDING},
    Phase.STOPPING: {
        Event.RETRY: Phase.ENDING,
        Event.FINISH: Phase.ENDING,
        Event.CANCEL: Phase.STOPPING,
    },
    Phase.ENDING: {Event.RECORD: Phase.ENDED, Event.CANCEL: Phase.ENDING},
    Phase.ENDED: {},
}
