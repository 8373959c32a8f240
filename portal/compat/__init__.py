"""Released names that have moved. Each still imports from its old place, with a warning."""

import warnings
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

_MOVED = {
    "portal.catalogue.uses:PROGRESS": "portal.catalogue.progress:PROGRESS",
    "portal.mappings.ledger:authorise_exposures": "portal.compat.exposures:authorise_exposures",
    "portal.mappings.ledger:close_dropped_exposures": (
        "portal.compat.exposures:close_dropped_exposures"
    ),
    "syncapp.kube.events:classify": "syncapp.kube.failure_texts:classify_message",
    "syncapp.reconcile.diagnosis:frozen_mark": "portal.compat.exposures:frozen_mark",
}


def moved_names(module: str) -> Callable[[str], Any]:
    """Return the `__getattr__` of a module that names have left."""

    def find(name: str) -> Any:
        if (home := _MOVED.get(f"{module}:{name}")) is None:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        warnings.warn(f"{module}.{name} has moved to {home}.", DeprecationWarning, stacklevel=2)
        return resolve_name(home)

    return find
