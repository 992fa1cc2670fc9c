"""Importing what a project's `langgraph.json` names, which runs the user's code."""

import importlib
import importlib.util
import sys
from contextlib import suppress
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from agentvisor.project.bytecode import UncachedLoader
from agentvisor.project.config import Project, Reference


def load_object(project: Project, reference: str | Reference) -> Any:
    """The object at `./file.py:name` or `package.module:name`.

    Raises `ConfigError` for any other form, and whatever the import itself raises.
    """
    if isinstance(reference, str):
        reference = Reference.parse(reference)
    put_on_path(project)
    module = (
        _import_file(project, reference.location)
        if reference.is_file
        else importlib.import_module(reference.location)
    )
    return reduce(getattr, reference.attribute.split("."), module)


def put_on_path(project: Project) -> None:
    paths = [str(path) for path in project.import_paths]
    sys.path[:] = [*paths, *(path for path in sys.path if path not in paths)]
    importlib.invalidate_caches()


def package_root(file: Path) -> Path:
    """The nearest folder above the file that is not a package."""
    return next(folder for folder in file.parents if not (folder / "__init__.py").exists())


def _import_file(project: Project, location: str) -> ModuleType:
    """Import a file under its usual name if it has one: stored values name their modules."""
    file = (project.folder / location).resolve()
    if not file.is_file():
        raise FileNotFoundError(f"there is no file {file}")
    home = package_root(file)
    if str(home) not in sys.path:
        sys.path.append(str(home))
    roots = (home, *project.import_paths) if home != file.parent else (*project.import_paths, home)
    for root in roots:
        with suppress(ValueError, ModuleNotFoundError):
            name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
            spec = importlib.util.find_spec(name)
            if spec and spec.origin and Path(spec.origin).resolve() == file:
                return importlib.import_module(name)
    return _import_under_alias(file)


def _import_under_alias(file: Path) -> ModuleType:
    """For a file whose name belongs to another module, as `email.py` does."""
    name = f"agentvisor_agent_{file.stem.replace('.', '_')}"
    if (loaded := sys.modules.get(name)) and loaded.__file__ == str(file):
        return loaded
    spec = importlib.util.spec_from_file_location(
        name, file, loader=UncachedLoader(name, str(file))
    )
    if spec is None or spec.loader is None or file.suffix != ".py":
        raise ImportError(f"{file} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
