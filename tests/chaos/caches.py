"""Faults that strike what is kept to save time: notes, early records and an imported project."""

import os
import re
import shutil
import threading
from collections import defaultdict
from functools import cache
from pathlib import Path

from agentvisor.hosting.marks import ending_of
from agentvisor.model.attempts import Kind
from agentvisor.model.classify import Evidence
from agentvisor.model.errors import UnavailableError
from agentvisor.storage import keys
from agentvisor.storage.blobs import open_store
from agentvisor.storage.run_documents import write_early_record


@cache
def _bucket():
    return open_store(os.environ["AGENTVISOR_STORAGE_URL"])


def _store_of(ticket):
    return _bucket().under(keys.generation_prefix(ticket.thread_id, ticket.generation))


class Notes:
    def __init__(self, faults, guests):
        self._faults = faults
        self._guests = guests
        self._seen = defaultdict(list)

    def tamper(self, rng, thread_id):
        """Between a run's end and its caller's look at the thread."""
        store = _store_of(self._guests.ticket_of(thread_id))
        kind, hit = self._faults.claim(rng, "lose note", "outdate note"), False
        try:
            if (note := store.get(keys.STATUS_VIEW)) is None:
                return
            older = [each for each in self._seen[thread_id] if each != note]
            self._seen[thread_id] = [*older[-3:], note]
            if kind == "lose note":
                store.delete([keys.STATUS_VIEW])
                hit = True
            elif kind and older:
                store.put(keys.STATUS_VIEW, rng.choice(older))
                hit = True
        except UnavailableError:
            pass
        finally:
            if kind:
                self._faults.settle(kind, hit, thread=thread_id)


def record_falsely(ticket):
    """Store the record of a success, as an attempt does whose last commit then never comes."""
    ending = ending_of(Evidence(reported=Kind.FINISHED))
    return write_early_record(_store_of(ticket), ticket, ending)


class Project:
    """A copy of the clerk's project, whose source says which edition it is."""

    def __init__(self, faults, folder):
        self._faults = faults
        self._lock = threading.Lock()
        self.folder = shutil.copytree(Path(__file__).parent / "project", folder)
        self.edition = 0

    def edit_if_due(self, rng):
        if not (kind := self._faults.claim(rng, "edit project")):
            return
        source, draft = self.folder / "clerk.py", self.folder / "clerk.draft"
        with self._lock:
            line = f"EDITION = {self.edition + 1}"
            draft.write_text(re.sub(r"EDITION = \d+", line, source.read_text()))
            draft.replace(source)
            self.edition += 1
        self._faults.settle(kind, True)
