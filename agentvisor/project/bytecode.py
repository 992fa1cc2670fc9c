"""Writing bytecode for installed packages, and for nothing that a user may be editing.

Each attempt imports the agent afresh, and uv installs without compiling, so a model's SDK would be
compiled again for every message. But Python checks bytecode against an mtime in whole seconds,
which could hide a quick edit.
"""

import sys
from importlib import machinery
from importlib.abc import PathEntryFinder
from pathlib import PurePath

_INSTALLED = {"site-packages", "dist-packages"}


class UncachedLoader(machinery.SourceFileLoader):
    def set_data(self, *_: object, **__: object) -> None:
        pass


def write_only_for_installed_packages() -> None:
    uncached = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (UncachedLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )

    def finder_for(folder: str) -> PathEntryFinder:
        if _INSTALLED.intersection(PurePath(folder).parts):
            raise ImportError(folder)  # which leaves it to the usual hook
        return uncached(folder)

    sys.path_hooks.insert(0, finder_for)
    sys.path_importer_cache.clear()
