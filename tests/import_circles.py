"""Part of `make lint`: exits with 1 if modules import one another in a circle.

import-linter keeps the packages in order, but not the modules inside one. An import in a function,
or for a type checker alone, counts like any other.
"""

import graphlib
import sys

import grimp

graph = grimp.build_graph(*sys.argv[1:], cache_dir=None)
importers = {module: graph.find_modules_that_directly_import(module) for module in graph.modules}
try:
    graphlib.TopologicalSorter(importers).prepare()
except graphlib.CycleError as error:
    sys.exit("Import circle: " + " imports ".join(error.args[1]))
