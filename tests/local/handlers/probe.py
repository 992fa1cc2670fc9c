"""A Lambda handler that does what its event says."""

import os
import signal
import subprocess
import time
from pathlib import Path


def handler(event, context):
    if "spawn" in event:
        Path(event["spawn"]).write_text(str(subprocess.Popen(["sleep", "600"]).pid))
    if "arrive" in event:
        Path(event["arrive"], str(os.getpid())).touch()
    while "until" in event and not Path(event["until"]).exists():
        time.sleep(0.01)
    match event.get("end"):
        case "raise":
            raise KeyError("card")
        case "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        case "exit":
            os._exit(event["code"])
        case "unmarshallable":
            return object()
        case "huge":
            return "x" * 7 * 2**20
    return {
        "pid": os.getpid(),
        "event": event,
        "remaining": context.get_remaining_time_in_millis(),
        "request_id": context.aws_request_id,
    }
