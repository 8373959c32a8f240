"""Released names that have moved. Each still imports from its old place, with a warning.

An import hook does that from one table, so that no module keeps a stub.
"""

import sys
import warnings
from functools import partial
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from portal.compat.renamed import keep_old_attributes, with_old_keywords
from portal.compat.table import MOVED, WITH_RENAMED_ATTRIBUTES

_EXTENDED = {*(old.partition(":")[0] for old in MOVED), *WITH_RENAMED_ATTRIBUTES}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


def _successor(module: str) -> str | None:
    parent, _, name = module.rpartition(".")
    if module in MOVED or not parent:
        return MOVED.get(module)
    package = _successor(parent)
    is_there = (
        package and hasattr(import_module(package), "__path__") and find_spec(f"{package}.{name}")
    )
    return f"{package}.{name}" if is_there else None


def _find(module: str, name: str) -> Any:
    successor = _successor(module)
    if name == "__all__" and successor:
        moved = (old.partition(":")[2] for old in MOVED if old.startswith(f"{module}:"))
        return [*moved, *(n for n in dir(import_module(successor)) if not n.startswith("_"))]
    home = MOVED.get(f"{module}:{name}")
    # A submodule is left to the import system, which brings it here under its own name.
    is_name = successor and not name.startswith("_") and not _successor(f"{module}.{name}")
    if not home and not (is_name and hasattr(import_module(str(successor)), name)):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home = home or f"{successor}:{name}"
    warnings.warn(f"{module}.{name} has moved to {home}.", DeprecationWarning, stacklevel=2)
    return with_old_keywords(resolve_name(home))


class _Gone(Loader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_find, module.__name__)


class _Extended(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _Gone().exec_module(module)
        if name := WITH_RENAMED_ATTRIBUTES.get(module.__name__):
            keep_old_attributes(getattr(module, name))


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(("portal.", "syncapp.")):
            return None
        if _successor(name):
            return ModuleSpec(name, _Gone(), is_package=True)
        if name in _EXTENDED and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _Extended(name, spec.origin)
            return spec
        return None
