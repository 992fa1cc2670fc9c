"""ministack, writing down each permission that it checks and each invocation, as lines of JSON.

This runs on ministack's own interpreter.
"""

import hashlib
import json
import sys
import threading
from pathlib import Path
from tempfile import gettempdir
from zipfile import ZipFile

from ministack import app
from ministack.core import iam_evaluator, lambda_runtime

journal = open(sys.argv.pop(), "a", buffering=1)  # noqa: SIM115 (for the life of the process)
functions_by_key = {}
credentials, enforce = lambda_runtime.execution_credentials, iam_evaluator.enforce
invoke, unpack = lambda_runtime.Worker.invoke, ZipFile.extractall
unpacking = threading.Lock()


def note(**entry):
    journal.write(json.dumps(entry) + "\n")


def noting_credentials(config):
    issued = credentials(config)
    functions_by_key[issued["AWS_ACCESS_KEY_ID"]] = config["FunctionName"]
    return issued


def noting_enforce(key, action, service, region, resource_arn="*", service_context=None):
    refusal = enforce(key, action, service, region, resource_arn, service_context)
    if function := functions_by_key.get(key):
        note(event="call", function=function, action=action, on=resource_arn, denied=bool(refusal))
    return refusal


def noting_invoke(worker, *arguments, **options):
    note(event="start", function=worker.func_name)
    try:
        return invoke(worker, *arguments, **options)
    finally:
        note(event="end", function=worker.func_name)


def unpack_once(archive, target):
    """Unpacking its own copy of a bundle would be most of a sandbox's cold start."""
    listing = repr([(file.filename, file.CRC) for file in archive.infolist()])
    unpacked = Path(gettempdir(), f"unpacked-{hashlib.sha256(listing.encode()).hexdigest()[:16]}")
    with unpacking:
        if not unpacked.exists():
            unpack(archive, unpacked)
    Path(target).rmdir()
    Path(target).symlink_to(unpacked)


def amend_runtime(old, new):
    assert lambda_runtime._PYTHON_WORKER_SCRIPT.count(old) == 1
    lambda_runtime._PYTHON_WORKER_SCRIPT = lambda_runtime._PYTHON_WORKER_SCRIPT.replace(old, new)


# As on Lambda, what a function's child processes print goes to its log.
amend_runtime("_real_stdout = sys.stdout", "_real_stdout = open(os.dup(1), 'w'); os.dup2(2, 1)")
# An event's `clock` lists the milliseconds left at each look, so that time can run short on cue.
amend_runtime(
    "lambda self: max(0,",
    "lambda self: (event['clock'] or [0]).pop(0) if 'clock' in event else max(0,",
)
lambda_runtime.execution_credentials, iam_evaluator.enforce = noting_credentials, noting_enforce
lambda_runtime.Worker.invoke, ZipFile.extractall = noting_invoke, unpack_once
app._port_is_bindable = lambda *_: False  # or it would take port 443 as well
app.main()
