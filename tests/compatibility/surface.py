"""The names that users' programs, deployed stacks and open workflows depend on.

python -m tests.compatibility.surface > tests/compatibility/releases/VERSION/surface.json
"""

import inspect
import json
import re
from pkgutil import resolve_name

import click
from temporalio import activity, workflow

from agentvisor.api.routes import catalog
from agentvisor.cli import main
from agentvisor.model import errors
from agentvisor.model.metrics import Metric
from agentvisor.model.settings import setting_names
from agentvisor.temporal.worker.activities import Activities
from agentvisor.worker.serverless import BUILD_ID
from agentvisor.worker.worker import WORKFLOWS
from agentvisor.workflow.attributes import SEARCH_ATTRIBUTES
from tests.deploy.template import ROOT, SOURCE

_DOCUMENTED = [
    "agentvisor:ThreadState",
    "agentvisor:idempotency_key",
    *(f"agentvisor.checkpoint:{name}" for name in ("save", "load", "once", "ask")),
    "agentvisor.langgraph:AgentVisorCheckpointer",
    "agentvisor.testing:CrashTest.__call__",
    "agentvisor.testing:Recovery",
]


def python():
    yield f"the fixture {resolve_name('agentvisor.testing.plugin:crash_test').__name__}"
    for name in _DOCUMENTED:
        found = resolve_name(name)
        yield from signature(name, found)
        if inspect.isclass(found):
            for method, function in inspect.getmembers(found, _is_ours):
                if not method.startswith("_"):
                    yield from signature(f"{name}.{method}", function)


def signature(name, function):
    """A line for each thing that a caller may rely on, so an optional argument only adds lines."""
    parameters = list(inspect.signature(function).parameters.values())
    named = [
        each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    yield f"{name} needs ({', '.join(each.name for each in named if each.default is each.empty)})"
    for position, each in enumerate(parameters):
        if each.default is not each.empty:
            is_keyword = each.kind is each.KEYWORD_ONLY
            yield f"{name} takes {each.name}" + ("" if is_keyword else f" at {position}")


def _is_ours(member):
    return inspect.isfunction(member) and member.__module__.startswith("agentvisor.")


def error_classes():
    for name, kind in inspect.getmembers(errors, inspect.isclass):
        if issubclass(kind, errors.AgentVisorError):
            yield f"{name} has the code {kind.code}"
            yield from (f"{name} extends {base.__name__}" for base in kind.__bases__)


def commands():
    context = click.Context(main)
    for name in main.list_commands(context):
        yield name
        for parameter in main.get_command(context, name).params:
            yield from (f"{name} {option}" for option in parameter.opts)


def handlers():
    for file in sorted((ROOT / "functions").glob("*.py")):
        if callable(getattr(resolve_name(f"functions.{file.stem}"), "handler", None)):
            yield f"functions.{file.stem}.handler"
    yield from (f"functions/{file.name}" for file in (ROOT / "functions").glob("*.sh"))


def template():
    yield from (f"{part}.{name}" for part in ("Parameters", "Outputs") for name in SOURCE[part])
    for name, resource in SOURCE["Resources"].items():
        yield f"Resources.{name}: {resource['Type']}"


def temporal():
    for definition in map(workflow._Definition.must_from_class, WORKFLOWS):
        yield f"workflow {definition.name}"
        yield from (f"update {definition.name}.{name}" for name in definition.updates)
        yield from (f"signal {definition.name}.{name}" for name in definition.signals)
    for function in Activities(None).all():
        yield f"activity {activity._Definition.must_from_callable(function).name}"
    yield from (f"search attribute {name}: {kind}" for name, kind in SEARCH_ATTRIBUTES.items())
    yield f"build id {BUILD_ID}"


def routes():
    return (f"{route.method} {re.sub(r'[<{].+?[>}]', '*', route.rule)}" for route in catalog.routes)


PARTS = {
    "python": python,
    "errors": error_classes,
    "commands": commands,
    "settings": setting_names,
    "metrics": lambda: map(str, Metric),
    "handlers": handlers,
    "template": template,
    "temporal": temporal,
    "routes": routes,
}

if __name__ == "__main__":
    print(json.dumps({part: sorted(names()) for part, names in PARTS.items()}, indent=1))
