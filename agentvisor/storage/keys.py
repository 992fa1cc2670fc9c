"""Where a thread's objects live. `docs/internals/format.md` draws the tree."""

import hashlib
import secrets
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

THREADS = "threads/"
RESPONSES = "responses/"
CRONS = "crons/"
ASSISTANTS = "assistants/"
ASSISTANT_VERSIONS = "assistant-versions/"
APPROVALS = "approvals/"
AUDIT = "audit/"
PARKED_INDEX = "parked/"
WORKER_LEASE = "worker-lease"
SEARCH_KEY = "search-key"
PLACE = "agentvisor-place"
SWEEPS = "sweeps/"
POINTER = "pointer"

PROFILE = "profile"
AGENDA = "agenda"
DELETED = "deleted"
PARKED = "parked-"
STATUS_VIEW = "standing"
MARKS = "marks"
ARCHIVE = "archive"
RUNS = "runs/"
SCRATCH = "scratch/"


def thread_prefix(thread_id: str) -> str:
    """A hash, so that any text is a safe id and no id is a prefix of another."""
    return f"{THREADS}{hashlib.sha256(thread_id.encode()).hexdigest()[:32]}/"


def generation_prefix(thread_id: str, generation: str) -> str:
    return f"{thread_prefix(thread_id)}{generation}/"


def new_generation() -> str:
    """A unique name for one life of a thread id. Later generations sort last."""
    return f"{time.time_ns() // 1_000_000:011x}{secrets.token_hex(3)}"


def born_at(generation: str) -> datetime:
    return datetime.fromtimestamp(int(generation[:11], 16) / 1000, UTC)


def run_of(key: str) -> str | None:
    """The id of the run that an object belongs to."""
    return key.split("/")[1] if key.startswith(RUNS) else None


def recorded_runs(keys: Iterable[str]) -> Iterator[str]:
    """The ids of the runs whose records are among `keys`."""
    return (run_id for key in keys if (run_id := run_of(key)) and key == run_record(run_id))


def is_event_batch(key: str) -> bool:
    return key.startswith(run_events(run_of(key) or ""))


def profile(revision: str | None) -> str:
    return f"{PROFILE}-{revision}" if revision else PROFILE


def run_prefix(run_id: str) -> str:
    return f"{RUNS}{run_id}/"


def run_request(run_id: str) -> str:
    return f"{RUNS}{run_id}/request"


def run_record(run_id: str) -> str:
    return f"{RUNS}{run_id}/record"


def run_result(run_id: str, attempt: int) -> str:
    """The key includes the attempt, so a fenced attempt cannot overwrite a later one's result."""
    return f"{RUNS}{run_id}/result-{attempt}"


def run_failure(run_id: str, attempt: int) -> str:
    return f"{RUNS}{run_id}/failure-{attempt}"


def run_events(run_id: str) -> str:
    return f"{RUNS}{run_id}/events/"


def run_stop(run_id: str) -> str:
    return f"{RUNS}{run_id}/stop"


def run_lease(run_id: str) -> str:
    return f"{RUNS}{run_id}/lease"
