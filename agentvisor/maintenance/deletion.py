"""Finishing a deletion that was cut short, or after which a late fold wrote objects."""

from agentvisor.model.errors import DamageError, NotFoundError
from agentvisor.storage import keys
from agentvisor.storage.log.log import TombstoneError
from agentvisor.threads.directory import Threads
from agentvisor.threads.thread import Thread


def finish_if_deleted(thread: Thread) -> bool:
    """A thread that has only lost its workflow is left whole, to be rebuilt."""
    if is_deleted := _is_deleted(thread):
        Threads(thread.services).finish_deleting(thread)
    return is_deleted


def _is_deleted(thread: Thread) -> bool:
    if thread.store.get(keys.DELETED) is not None:
        return True
    try:
        thread.again().open_log()
    except TombstoneError:
        return True
    except NotFoundError:
        return thread.store.get(keys.PROFILE) is None
    except DamageError:
        pass
    return False
