"""Measurements against real servers: `python -m benchmarks [NAME ...] [--quick]`.

A benchmark is a module of this package, named in `BENCHMARKS`. Its docstring's first line is its
title, and its `run(lab)` yields `Table`s and `Measure`s. It raises if a result is wrong.
"""

BENCHMARKS = (
    "chat",
    "window",
    "edits",
    "fanout",
    "growth",
    "resume",
    "temporal_calls",
    "memory",
    "streaming",
    "bundles",
    "compaction",
    "schedule",
    "large_history",
    "console",
    "approve",
    "restart",
    "dormant",
    "cost",
)
