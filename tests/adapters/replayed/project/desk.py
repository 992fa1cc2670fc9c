"""What the agents of both frameworks share."""

import os
import threading
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Customer:
    name: str
    client: threading.Event = field(default_factory=threading.Event)


def is_wary():
    """It stands for whatever changes between attempts: a balance, a clock or the code."""
    return Path(os.environ["JOURNALS"], "wary").exists()


def order_in(prompt):
    first = prompt if isinstance(prompt, str) else prompt[0]
    return first["text"] if isinstance(first, dict) else first
