"""The requests that a local Temporal server has had, as it counts them itself."""

import re
import time
from collections import Counter
from pathlib import Path

import httpx

from agentvisor.local.ports import LOOPBACK
from agentvisor.local.temporal import NAMESPACE

_IDLE_WORKERS = ("Poll", "DescribeTaskQueue", "RecordWorkerHeartbeat")
_REQUESTS = re.compile(r"^service_requests(?:_total)?\{(.*)\} (\S+)$", re.MULTILINE)


def calls_to(data_dir: Path) -> Counter[str]:
    """Requests to the namespace, but for those that an idle worker makes too."""
    time.sleep(1.5)  # the server reports its counters once a second
    [log] = data_dir.rglob("temporal.log")
    [port] = re.findall(r":(\d+)/metrics", log.read_text())
    metrics = httpx.get(f"http://{LOOPBACK}:{port}/metrics", trust_env=False).text
    calls = Counter[str]()
    for text, count in _REQUESTS.findall(metrics):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', text))
        is_ours = (labels["service_name"], labels.get("namespace")) == ("frontend", NAMESPACE)
        if is_ours and not labels["operation"].startswith(_IDLE_WORKERS):
            calls[labels["operation"]] += int(float(count))
    return calls
