"""Where the store's objects live. `docs/internals/format.md` draws the tree."""

import hashlib

from agentvisor.storage.format.frames import decoding
from agentvisor.store.namespaces import Namespace

STORE = "store/"
LOGS = f"{STORE}logs/"
NAMES = f"{STORE}names/"
DUE = f"{STORE}due/"

_LAST_NUMBER = 10**12 - 1
_PART = 200  # a folder, like some S3 servers, allows 255 bytes between slashes
_END = "-"


def log_id(namespace: Namespace) -> str:
    return hashlib.sha256(_spelt(namespace)).hexdigest()[:32]


def log_prefix(log: str) -> str:
    return f"{LOGS}{log}/"


def log_of(key: str) -> str:
    """The log that a commit or a reminder belongs to."""
    return key.split("/")[2] if key.startswith(LOGS) else key.split("-")[1]


def commit(log: str, number: int) -> str:
    """Counts down, so that a listing starts at the newest commit however many there are."""
    return f"{log_prefix(log)}{_LAST_NUMBER - number:012}"


def number_of(key: str) -> int:
    with decoding(key):
        return _LAST_NUMBER - int(key.rpartition("/")[2])


def name(namespace: Namespace) -> str:
    return _in_parts(_spelt(namespace).hex() + _END)


def names_under(prefix: Namespace) -> str:
    return _in_parts(_spelt(prefix).hex())


def namespace_of(key: str) -> Namespace:
    with decoding(key):
        digits = key.removeprefix(NAMES).removesuffix(_END).replace("/", "")
        return tuple(bytes.fromhex(digits).decode().split(".")[:-1])


def reminder(due: int, log: str, number: int) -> str:
    """Sorts by time. With the number in it, a sweep cannot delete a later commit's reminder."""
    return f"{reminders_at(due)}-{log}-{number}"


def reminders_at(due: int) -> str:
    return f"{DUE}{due:012}"


def _spelt(namespace: Namespace) -> bytes:
    return "".join(f"{label}." for label in namespace).encode()


def _in_parts(text: str) -> str:
    return NAMES + "/".join(text[at : at + _PART] for at in range(0, len(text), _PART))
