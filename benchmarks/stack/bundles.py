"""Each function's bundle: its size, and its import time against that of its libraries alone."""

import os
import subprocess
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table
from infra import bundles
from infra.interpreter import lambda_python
from infra.packages import ROOT

ROUNDS = 20

_LOG_FORMATTER = "aws_lambda_powertools.logging.formatter"
_LIBRARIES = (
    _LOG_FORMATTER,
    "boto3",
    "msgspec",
    "pydantic.fields",
    "pydantic.main",
    "temporalio.client",
    "temporalio.contrib.aws.secrets_manager",
    "temporalio.contrib.pydantic",
    "tomllib",
    "zstandard",
)
_ALSO_NEEDS = {
    "api": ("aws_lambda_powertools.utilities.parameters", "mangum", "starlette.applications"),
    "worker": ("temporalio.worker",),
}
# What a first invocation imports is counted, or putting an import off would pass for a saving.
_PUT_OFF = ("agentvisor.temporal.invoker", "agentvisor.storage.blobs.s3", _LOG_FORMATTER)
_ALSO_PUT_OFF = {
    "api": ("agentvisor.api.auth.api_keys",),
    "guest": ("agentvisor.guest.agent.process", "langgraph.graph"),
}
_FUNCTIONS = ("api", "worker", "guest", "guest_failure", "compaction", "retention")

_PROBE = """
import gc, sys, time
gc.enable() if {collects} else gc.disable()
sys.path[:0] = {path!r}
started = time.process_time()
import {modules}
print(time.process_time() - started, *sys.modules)
"""


def run(lab: Lab) -> Iterator[Table | Measure]:
    architecture = os.uname().machine.replace("aarch64", "arm64")  # so that it imports here
    layer, entry, guest = folders = lab.folder(), lab.folder(), lab.folder()
    for build, folder in zip((bundles.layer, bundles.entry, bundles.guest), folders, strict=True):
        build(bundles.Build(folder, ROOT / "agentvisor/local/starter", architecture))
    shared_sizes, guest_sizes = _sizes([entry, layer]), _sizes([guest])

    rows, measures = [], []
    for name in _FUNCTIONS:
        path = [guest] if name == "guest" else [entry, layer / "python"]
        libraries = _LIBRARIES + _ALSO_NEEDS.get(name, ())
        libraries += ("langgraph.graph",) if name == "guest" else ()
        ours = (f"functions.{name}", *_PUT_OFF, *_ALSO_PUT_OFF.get(name, ()))
        rounds = [
            (_load(path, ours), _load(path, libraries), _load(path, libraries, collects=False))
            for _ in range(lab.scaled(ROUNDS))
        ]
        (took, loaded), (floor, _), (uncollected, _) = map(min, zip(*rounds, strict=True))
        if "langgraph" in loaded and name != "guest":
            raise AssertionError(f"{name} loads LangGraph")
        if padding := set(libraries) - set(loaded):
            raise AssertionError(f"{name} does not need {padding}, which would flatter its ratio")
        sizes = guest_sizes if name == "guest" else shared_sizes
        times = f"{took * 1000:.0f} ms", f"{floor * 1000:.0f} ms", f"{took / floor:.2f}x"
        rows.append((name.replace("_", "-"), *sizes, *times, f"{uncollected * 1000:.0f} ms"))
        if name in _ALSO_NEEDS:
            title = f"{name}: import time over its libraries'"
            measures.append(Measure(title, took / floor, "x", must=1.2))
    columns = (
        "Function",
        "Unzipped",
        "Zipped",
        "Import",
        "Libraries alone",
        "Ratio",
        "Libraries, no GC",
    )
    yield Table(f"Bundles for {architecture}, in CPU time at best", columns, rows)
    yield from measures


def _load(
    path: Sequence[Path], modules: Sequence[str], *, collects: bool = True
) -> tuple[float, list[str]]:
    """In a new process that sees the bundle and no other package, as on Lambda."""
    probe = _PROBE.format(path=list(map(str, path)), modules=", ".join(modules), collects=collects)
    output = subprocess.check_output([lambda_python(), "-IS", "-c", probe], text=True)
    seconds, *loaded = output.split()
    return float(seconds), loaded


def _sizes(folders: Sequence[Path]) -> tuple[str, str]:
    plain = zipped = 0
    for file in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        data = file.read_bytes()
        plain, zipped = plain + len(data), zipped + len(zlib.compress(data))
    return f"{plain / 2**20:.0f} MiB", f"{zipped / 2**20:.0f} MiB"
