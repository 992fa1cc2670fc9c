"""ministack, writing down each permission that it checks and each invocation, as lines of JSON.

This runs on ministack's own interpreter.
"""

import json
import sys

from ministack import app
from ministack.core import iam_evaluator, lambda_runtime

journal = open(sys.argv.pop(), "a", buffering=1)  # noqa: SIM115 (for the life of the process)
functions_by_key = {}
credentials, enforce = lambda_runtime.execution_credentials, iam_evaluator.enforce
invoke = lambda_runtime.Worker.invoke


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


lambda_runtime.execution_credentials, iam_evaluator.enforce = noting_credentials, noting_enforce
lambda_runtime.Worker.invoke = noting_invoke
app._port_is_bindable = lambda *_: False  # or it would take port 443 as well
app.main()
