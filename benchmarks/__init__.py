"""Measurements against real servers: `python -m benchmarks [NAME ...] [--quick]`.

A benchmark is a module of `saver`, `agents` or `stack`, named in `BENCHMARKS`. Its docstring's
first line is its title, and its `run(lab)` yields `Table`s and `Measure`s. It raises if a result
is wrong.
"""

_BY_PACKAGE = {
    "saver": "chat window edits fanout pace place growth resume memory compaction store",
    "agents": "turns imports load",
    "stack": "temporal_calls streaming bundles schedule large_history console approve restart "
    "dormant cost capacity night",
}
BENCHMARKS = {
    name: f"benchmarks.{package}.{name}"
    for package, names in _BY_PACKAGE.items()
    for name in names.split()
}
